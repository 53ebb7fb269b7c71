/** SQL's NULL is our absent field. */
export function withoutNulls<Row extends object>(row: Row): Row {
  return Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null)) as Row;
}

export function isPostgresUrl(text: string): boolean {
  return /^postgres(ql)?:\/\//i.test(text);
}

/** A database's URL without what may be a password. */
export function withoutPassword(url: string): string {
  return url.replace(/(\/\/[^:/]*):.*@/s, "$1@").replace(/(?<=[?&])(ssl)?password=[^&]*&?/g, "");
}
