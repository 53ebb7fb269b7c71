export type { Rule } from "./ledger.ts";
export { simulate, type SimulationProblem, type SimulationReport } from "./simulate.ts";
export type { SimulationOptions } from "./options.ts";
