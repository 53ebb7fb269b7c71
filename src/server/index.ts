export type { LogLine, ScheduledRun, ScheduleOptions, Servable, Workers } from "../runner/internal.ts";
export type { ChatSummary } from "./chat-list.ts";
export { createHandler, type Handler } from "./handler.ts";
export type { Caller, HandlerOptions, Limits, LinkOptions, WaitNotice, WaitToAnswer } from "./options.ts";
export type { AllowedClientTools } from "./client-extras.ts";
export type { OAuthOptions } from "./cross-origin.ts";
