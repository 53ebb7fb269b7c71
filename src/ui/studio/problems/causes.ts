/** The causes of problems, in words. */
const WORDS: Readonly<Record<string, (name: string) => string>> = {
  tool: (name) => (name === "(invalid-call)" ? "The model made a call that does not fit" : `The tool ${name} failed`),
  provider: (name) => `The model's provider failed: ${name}`,
  guard: (name) => `A guard refused ${{ input: "a message", call: "a call", answer: "an answer" }[name] ?? name}`,
  limit: (name) => `A limit was reached: ${name}`,
  error: (name) => `The run failed: ${name}`,
  feedback: () => "A reply was rated bad",
};

export function describeCause(cause: string): string {
  const [kind = "", name = ""] = cause.split(":");
  return WORDS[kind]?.(name) ?? cause;
}
