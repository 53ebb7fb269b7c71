import { type Context, type JsonObject, type Tool, tool, toolError } from "../index.ts";
import { cannotAct, errorCode, errorMessage } from "../core/internal.ts";
import { list, text } from "../util/index.ts";
import { type Scope, scopeOf } from "../runs/internal.ts";
import type { TeamRun } from "./team-run.ts";
import { NO_REPLY, QUESTION_FIRST, WRAP_UP } from "./prompts.ts";
import { refusal, unknown } from "./refusal.ts";
import { ROOT } from "./supervisor.ts";

/** An agent's place in a running team. */
export interface Member {
  readonly teamRun: TeamRun;
  readonly id: string;
  readonly spawnable: readonly string[];
  readonly escalationTimeoutMs: number;
}

const MEMBERS = new WeakMap<Context, Member>();

/** A team's tool as this member calls it. */
export function forMember(teamTool: Tool, member: Member): Tool {
  return {
    ...teamTool,
    run: cannotAct((input: never, context: Context) => {
      MEMBERS.set(context, member);
      return teamTool.run(input, context);
    }),
  };
}

interface Call {
  readonly input: Record<string, unknown>;
  readonly member: Member;
  readonly teamRun: TeamRun;
  readonly by: string;
  readonly scope: Scope;
  readonly context: Context;
}

const string = { type: "string" };
const taskId = { type: ["string", "integer"] };
const optional = (value: unknown): string | undefined => text(value) || undefined;

/** Every one is safe to repeat, as the move that it makes is recorded under its own key. */
function teamTool(
  name: string,
  { description, required = {}, others = {} }: { description: string; required?: JsonObject; others?: JsonObject },
  run: (call: Call) => JsonObject | Promise<JsonObject>,
): Tool {
  return tool({
    name: `agent__${name}`,
    description,
    input: { type: "object", properties: { ...required, ...others }, required: Object.keys(required) },
    onCrash: "rerun",
    // Waiting for a child is not a tool that hangs.
    timeoutMs: Infinity,
    async run(input, context) {
      const scope = scopeOf(context);
      const member = MEMBERS.get(context);
      try {
        if (scope && member)
          return await run({ input, member, teamRun: member.teamRun, by: member.id, scope, context });
        if (name === "check_inbox") return { status: "ok", messages: [], count: 0 };
        throw refusal("There is no supervisor or task queue here: this agent is not part of a Team.");
      } catch (error) {
        if (errorCode(error) !== "team_refused") throw error;
        return toolError({ status: "error", error: errorMessage(error) });
      }
    },
  });
}

function agentName({ member }: Call, name: unknown): string {
  if (member.spawnable.includes(text(name))) return text(name);
  throw unknown("agent", text(name), member.spawnable);
}

async function collect({ input, teamRun, by, scope }: Call): Promise<JsonObject> {
  const id = text(input.id);
  const { state } = teamRun;
  if (!teamRun.hasMade(scope, "take")) {
    const child = state.childOf(by, id);
    // The asker may be the very child that the root waits for, or one of its descendants.
    const questions = (): JsonObject[] =>
      by === ROOT ? state.escalations.list().flatMap(({ deadline, ...rest }) => (deadline ? [rest] : [])) : [];
    await teamRun.until(scope, {
      member: by,
      isReady: () => child.end !== undefined || questions().length > 0 || state.mustWrapUp(by),
    });
    if (!child.end)
      return { status: "pending", id, message: by === ROOT ? QUESTION_FIRST : WRAP_UP, escalations: questions() };
  }
  return teamRun.move(scope, "take", { type: "take", by, id });
}

async function escalate({ input, member, teamRun, by, scope }: Call): Promise<JsonObject> {
  if (by === ROOT) throw refusal("You are the root, so there is nobody above you. Ask in your answer.");
  const question = {
    question: text(input.question),
    options: list(input.options).map(text),
    deadline: Date.now() + member.escalationTimeoutMs,
  };
  const id = text((await teamRun.move(scope, "ask", { type: "escalate", by, ...question })).id);
  const { escalations } = teamRun.state;
  // A question that a person has been asked stays open until they answer.
  const isOver = (): boolean => teamRun.state.mustWrapUp(by) && escalations.get(id)?.deadline !== undefined;
  for (let open = escalations.get(id); open; open = escalations.get(id)) {
    if (isOver() || Date.now() >= (open.deadline ?? Infinity))
      await teamRun.move(scope, "expire", { type: "expire", by, id });
    else
      await teamRun.until(scope, {
        member: by,
        isReady: () => !escalations.get(id) || isOver(),
        wakeAt: open.deadline,
      });
  }
  const reply = escalations.replyTo(id);
  return reply === undefined
    ? { status: "timeout", escalation_id: id, message: NO_REPLY }
    : { status: "answered", escalation_id: id, reply };
}

async function replyToEscalation({ input, teamRun, by, scope, context }: Call): Promise<JsonObject> {
  const id = text(input.escalation_id);
  let reply = optional(input.reply);
  if (input.ask_person === true) {
    const { asker, question, options } = await teamRun.move(scope, "pass", { type: "pass", by, id });
    reply = await context
      .ask("person", {
        question: `Agent ${text(asker)} asks: ${text(question)}`,
        options: options ? list(options).map(text) : undefined,
      })
      .finally(() => scope.frame.halt && teamRun.awaitPerson());
  }
  if (reply === undefined) throw refusal("Give a reply, or set ask_person.");
  return { ...(await teamRun.move(scope, "reply", { type: "reply", by, id, reply })), reply };
}

export const MAIL_TOOLS = [
  teamTool(
    "send_message",
    {
      description: "Write to your parent, a child or a sibling. It is read at their next turn.",
      required: { id: string, message: string },
      others: { shutdown: { type: "boolean", description: "Ask your child to wrap up, in one last turn." } },
    },
    ({ input, teamRun, by, scope }) =>
      teamRun.move(scope, "send", {
        type: "send",
        by,
        to: text(input.id),
        text: text(input.message),
        shutdown: input.shutdown === true,
      }),
  ),
  teamTool(
    "check_inbox",
    { description: "Read your mail now. It also comes by itself, at each turn." },
    ({ teamRun, by, scope }) => teamRun.move(scope, "read", { type: "read", by }),
  ),
];

export const ESCALATE = teamTool(
  "escalate",
  {
    description: "Ask the team's lead a question, and wait for the answer.",
    required: { question: string },
    others: { options: { type: "array", items: string } },
  },
  escalate,
);

export const REPLY = teamTool(
  "reply_escalation",
  {
    description: "Answer an agent's question, or pass it to the person with ask_person.",
    required: { escalation_id: string },
    others: { reply: string, ask_person: { type: "boolean" } },
  },
  replyToEscalation,
);

export const LEAD_TOOLS = [
  teamTool(
    "spawn",
    {
      description: "Start an agent in the background. It sees only the prompt.",
      required: { agent: string, prompt: { ...string, minLength: 1 } },
    },
    (call) =>
      call.teamRun.move(call.scope, "spawn", {
        type: "spawn",
        by: call.by,
        agent: agentName(call, call.input.agent),
        prompt: text(call.input.prompt),
      }),
  ),
  teamTool(
    "check",
    { description: "See whether a child has finished, without waiting.", required: { id: string } },
    ({ input, teamRun, by }) => {
      const { id, end } = teamRun.state.childOf(by, text(input.id));
      return { status: "pending", id, ...end };
    },
  ),
  teamTool("collect", { description: "Wait for a child, and take its answer.", required: { id: string } }, collect),
  teamTool("list", { description: "List your children." }, ({ teamRun: { state }, by }) => {
    const agents = state.supervisor
      .list(by)
      .map(({ id, name, end }) => ({ id, name, status: end?.status ?? "pending" }));
    return { status: "ok", active_count: state.supervisor.runningCount(by), agents };
  }),
  teamTool(
    "cancel",
    { description: "Stop a child and its descendants.", required: { id: string } },
    ({ input, teamRun, by, scope }) => teamRun.move(scope, "cancel", { type: "cancel", by, id: text(input.id) }),
  ),
  teamTool(
    "task_create",
    {
      description:
        "Add a task. With an agent and a prompt, it starts by itself when the tasks that block it are done, and gets their results.",
      required: { subject: string },
      others: { description: string, blocked_by: { type: "array", items: taskId }, agent: string, prompt: string },
    },
    (call) => {
      const { subject, description, blocked_by: blockedBy, agent, prompt } = call.input;
      const dispatch = { agent: agent ? agentName(call, agent) : undefined, prompt: optional(prompt) };
      const task = {
        subject: text(subject),
        description: optional(description),
        blockedBy: list(blockedBy).map(String),
        ...dispatch,
      };
      return call.teamRun.move(call.scope, "task", { type: "task_create", by: call.by, task });
    },
  ),
  teamTool("task_list", { description: "List the team's tasks." }, ({ teamRun }) => {
    return {
      status: "ok",
      tasks: teamRun.state.tasks.list().map(({ blockedBy, ...task }) => ({ ...task, blocked_by: blockedBy })),
    };
  }),
  ...(["task_complete", "task_fail"] as const).map((type) => {
    const description = `Mark a task that no agent is doing as ${type === "task_fail" ? "failed" : "completed"}.`;
    return teamTool(
      type,
      { description, required: { task_id: taskId }, others: { result: string } },
      ({ input, teamRun, by, scope }) =>
        teamRun.move(scope, "task", { type, by, id: String(input.task_id), result: optional(input.result) }),
    );
  }),
];
