/** Internal, and free to change: what the command puts before a handler. An application has its own sign-in. */
export { byToken, checkingSource, givingCookie, TOKEN_OWNER } from "./token-access.ts";
export { sessionPrefix } from "./chat.ts";
export { clientIdOf } from "./exchanges.ts";

/** The MCP library is large, so only `serve --stdio` loads it. */
export const loadMcpStdio = (): Promise<typeof import("./mcp/stdio.ts")> => import("./mcp/stdio.ts");
export type { About } from "./studio/routes.ts";
export type { ActivityPage, RunPage, RunsPage } from "./studio/run-pages.ts";
export type { InboxItem, InboxPage } from "./studio/inbox.ts";
export type { ChatsPage, GraphPage } from "./studio/chat-pages.ts";
export type { CallPart, ChatPage, ReplyPart, ShownExchange } from "./studio/conversation.ts";
export type {
  CasesPage,
  ComparisonPage,
  ReportPage,
  ReportsPage,
  ShownCase,
  ShownComparison,
  ShownReport,
  ShownTrial,
  TrialPage,
} from "../evals/internal.ts";

// A simulation loads it before its clock starts, as loading takes real time.
export { loadMcpHttp } from "./mcp/routes.ts";
export type { MemoryPage } from "./studio/memory.ts";
export type { AnswerPage } from "./studio/answers.ts";
export type { RunCasesPage } from "./studio/evals.ts";
export type { ProblemGroup, ProblemsPage } from "./studio/problems.ts";
export type { ListedRun } from "./studio/listed-runs.ts";
