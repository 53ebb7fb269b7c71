// The team whose run is in the golden store: it has mail, a task, and a question that waits for a person.
import { Team } from "agentlite/supervisor";
import { callTool, MockProvider } from "agentlite/testing";

const use = (name, input) => callTool(`agent__${name}`, input);
const script = (...replies) =>
  new MockProvider(
    ({ history }) =>
      replies[history.filter(({ role }) => role === "assistant").length] ??
      history.findLast(({ role }) => role === "tool").content[0].text,
  );

export function team() {
  const collect = use("collect", { id: "a1" });
  return new Team({
    provider: script(
      use("task_create", { subject: "s", agent: "w", prompt: "p" }),
      collect,
      use("reply_escalation", { escalation_id: "esc_a1_1", ask_person: true }),
      collect,
    ),
    agents: {
      w: {
        provider: script(use("send_message", { id: "root", message: "Hi" }), use("escalate", { question: "Which?" })),
      },
    },
  });
}
