/** What is measured, and what a peer must offer for that. */

export const TOOL_COUNT = 10;

/** What the server plays. A step is one reply: all but the last are a tool call. */
export interface Script {
  readonly steps: number;
  readonly deltas?: number;
  readonly argBytes?: number;
  readonly resultBytes?: number;
  readonly delayMs?: number;
}

export interface Workload {
  /** Without one, it is a graph of `graphSteps` that each append 1 KB. */
  readonly script?: Script;
  readonly graphSteps?: number;
  readonly runs?: number;
  readonly isConcurrent?: boolean;
  readonly isStored?: boolean;
  /** Without one, it is Chat Completions, which is all that the peers are asked to speak. */
  readonly api?: "anthropic" | "responses";
}

/** `times` scales each workload's size. */
export const WORKLOADS = {
  cold: () => ({ script: { steps: 1 } }),
  loop: (times) => ({ script: { steps: 10 }, runs: 200 * times }),
  stored: (times) => ({ script: { steps: 10 }, runs: 200 * times, isStored: true }),
  stream: (times) => ({ script: { steps: 1, deltas: 100_000 * times } }),
  args: (times) => ({ script: { steps: 2, argBytes: 2_000_000 * times } }),
  long: (times) => ({ script: { steps: 1000 * times, resultBytes: 1024 } }),
  longAnthropic: (times) => ({ script: { steps: 1000 * times, resultBytes: 1024 }, api: "anthropic" }),
  longResponses: (times) => ({ script: { steps: 1000 * times, resultBytes: 1024 }, api: "responses" }),
  fanout: (times) => ({ script: { steps: 3, delayMs: 200 }, runs: 1000 * times, isConcurrent: true }),
  storedFanout: (times) => ({
    script: { steps: 3, delayMs: 200 },
    runs: 1000 * times,
    isConcurrent: true,
    isStored: true,
  }),
  graph: (times) => ({ graphSteps: 1000 * times }),
  graphStored: (times) => ({ graphSteps: 1000 * times, isStored: true }),
  leak: () => ({ script: { steps: 2 }, runs: 100_000 }),
} satisfies Record<string, (times: number) => Workload>;

export type WorkloadName = keyof typeof WORKLOADS;

export interface BenchTool {
  readonly name: string;
  readonly description: string;
  readonly parameters: Readonly<Record<string, unknown>>;
  readonly execute: (args: Record<string, unknown>) => Promise<string>;
}

export interface AgentSetup {
  readonly baseURL: string;
  readonly tools: readonly BenchTool[];
  readonly maxSteps: number;
  readonly api?: Workload["api"];
  readonly dbPath?: string;
}

export type AgentRun = (prompt: string, onText: (text: string) => void) => Promise<string>;

export type Note = { readonly role: string; readonly content: string };

export interface GraphSetup {
  readonly steps: number;
  readonly node: (index: number) => Note;
  readonly dbPath?: string;
}

export interface Peer {
  agent(setup: AgentSetup): AgentRun | Promise<AgentRun>;
  graph(setup: GraphSetup): Promise<() => Promise<readonly Note[]>>;
}

export const deltaAt = (index: number): string => `w${index % 1000} `;
export const argumentOf = (bytes: number): string => "".padEnd(bytes, "lorem ipsum dolor ");
