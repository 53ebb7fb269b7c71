export { type Escalation, EscalationQueue } from "./escalation-queue.ts";
export { type Mail, Mailbox } from "./mailbox.ts";
export { type Child, type ChildEnd, Supervisor, type SupervisorLimits } from "./supervisor.ts";
export { type NewTask, type Task, TaskQueue } from "./task-queue.ts";
export { type MemberOptions, Team, type TeamOptions } from "./team.ts";
