/**
 * What Linux's /proc says about processes; elsewhere it knows of none. Node has no call for this, and slim containers
 * have no `ps`. `node:fs` is not imported, so that the root entry bundles for a browser.
 */
export interface ProcessStatus {
  readonly pid: number;
  readonly parentPid: number;
  /** In clock ticks since the machine started. It tells a process from a later one with the same pid. */
  readonly started: string | undefined;
}

/** A zombie has no status: it is dead, though its parent has not collected it yet. */
export function processStatus(pid: number): ProcessStatus | undefined {
  const stat = tryRead((fs) => fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  if (stat === undefined) return undefined;
  // The fields follow the command's name, which is in brackets and may hold spaces and brackets itself.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [state, parentPid] = fields;
  return state === "Z" ? undefined : { pid, parentPid: Number(parentPid), started: fields[19] };
}

export function listProcesses(): ProcessStatus[] {
  const names = tryRead((fs) => fs.readdirSync("/proc")) ?? [];
  return names.filter((name) => /^\d+$/.test(name)).flatMap((pid) => processStatus(Number(pid)) ?? []);
}

/** Containers on one host differ in this, unless they can see each other's pids. */
export function pidNamespace(): string | undefined {
  return tryRead((fs) => fs.readlinkSync("/proc/self/ns/pid"));
}

function tryRead<T>(read: (fs: typeof import("node:fs")) => T): T | undefined {
  try {
    return read(process.getBuiltinModule("node:fs"));
  } catch {
    return undefined;
  }
}
