/** Arithmetic with + - * / ^ % and brackets. A model's text is parsed, never evaluated as code. */
export function calculate(expression: string): number {
  if (expression.length > 500) throw new Error("The expression is over 500 characters.");
  const tokens = expression.replace(/(?<=\d),(?=\d{3}\b)/g, "").match(/\d*\.?\d+|\S/g) ?? [];
  const take = (...wanted: string[]): string | undefined =>
    wanted.includes(tokens[0] ?? "") ? tokens.shift() : undefined;
  const unexpected = (): Error => new Error(`Unexpected ${tokens[0] ?? "end"}. Use numbers, + - * / ^ % and brackets.`);

  function sum(): number {
    let value = product();
    for (let sign = take("+", "-"); sign; sign = take("+", "-")) value += sign === "+" ? product() : -product();
    return value;
  }
  function product(): number {
    let value = power();
    for (let sign = take("*", "/"); sign; sign = take("*", "/"))
      value = sign === "*" ? value * power() : value / power();
    return value;
  }
  function power(): number {
    if (take("-")) return -power();
    const base = atom() / (take("%") ? 100 : 1);
    return take("^") ? base ** power() : base;
  }
  function atom(): number {
    if (/\d/.test(tokens[0] ?? "")) return Number(tokens.shift());
    if (!take("(")) throw unexpected();
    const value = sum();
    if (!take(")")) throw unexpected();
    return value;
  }

  const value = sum();
  if (tokens.length > 0) throw unexpected();
  if (!Number.isFinite(value)) throw new Error("The result is not a finite number.");
  return Number(value.toPrecision(14));
}
