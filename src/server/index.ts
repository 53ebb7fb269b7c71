export type { LogLine, Servable, Workers } from "../runner/internal.ts";
export { createHandler, type Handler } from "./handler.ts";
export type { Caller, HandlerOptions, Limits, WaitToAnswer } from "./options.ts";
