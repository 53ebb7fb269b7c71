/** Internal, and free to change: what a server and a worker need of sessions beside the store's methods. */
export { askToResume } from "./endings.ts";
export { post, wasSent } from "./mailbox.ts";
export { type Exchange, foldRun, type ReadRun } from "./read-session.ts";
