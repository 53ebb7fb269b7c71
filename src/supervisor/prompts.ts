import type { Escalation } from "./escalation-queue.ts";
import type { Mail } from "./mailbox.ts";
import type { Child } from "./supervisor.ts";
import type { Task } from "./task-queue.ts";

export function identity({ id, parent }: Child): string {
  return `You are agent ${id}, working for agent ${parent}. Your final answer goes back to it.`;
}

export function mailPrompt(mail: readonly Mail[], questions: readonly Escalation[]): string {
  const messages = mail.map(({ type, from, text }) => {
    if (type === "shutdown")
      return `Agent ${from} asks you to wrap up: ${text}\nThis is your last turn. Answer with what you have.`;
    return type === "task" ? text : `Message from agent ${from}: ${text}`;
  });
  const asked = questions.map(({ id, asker, question, options }) => {
    return `Agent ${asker} asks (${id}): ${question}${options ? `\nOptions: ${options.join(", ")}` : ""}\nAnswer with agent__reply_escalation.`;
  });
  return [...messages, ...asked].join("\n\n");
}

export function reminder(running: readonly string[]): string {
  return `These agents of yours are still running: ${running.join(", ")}. Collect or cancel them. If you answer again, they are cancelled.`;
}

export function taskPrompt({ prompt = "" }: Task, predecessors: readonly Task[]): string {
  const results = predecessors.map(
    ({ id, subject, result }) => `Result of task ${id} (${subject}):\n${result ?? "done"}`,
  );
  return [prompt, ...results].join("\n\n");
}

export function taskNews({ id, subject, status, result }: Task, blocked: readonly string[]): string {
  return `Task ${id} (${subject}) ${status}${result ? `: ${result}` : "."}${blocked.length > 0 ? `\nStill blocked by it: ${blocked.join(", ")}.` : ""}`;
}

export const NO_REPLY = "Nobody answered in time. Use your own judgement.";

export const QUESTION_FIRST =
  "An agent is waiting for your answer. Reply with agent__reply_escalation, then collect again.";

export const MAIL_FIRST = "Something came in while you were answering. Read it, and then answer again.";

export const WRAP_UP = "Your parent asks you to wrap up, so this wait was ended.";
