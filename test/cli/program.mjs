// A user's own program, for --module.
import { appendFileSync } from "node:fs";
import { Agent, tool } from "agentlite";
import { callTool, MockProvider } from "agentlite/testing";

export const deps = { file: "paid.txt" };

const pay = tool({
  name: "pay",
  description: "Pay.",
  needsApproval: true,
  async run({ ask }, context) {
    const note = ask ? await context.ask("how", { question: "How?", options: ["card", "cash"] }) : "paid";
    appendFileSync(context.deps.file, `${note}\n`);
    return note;
  },
});

function reply({ history }) {
  const { role, content } = history.at(-1);
  return role === "user" ? callTool("pay", { ask: content[0].text === "ask" }) : content[0].text;
}

export default () => new Agent({ provider: new MockProvider(reply), tools: [pay] });
