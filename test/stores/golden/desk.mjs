// The programs of the golden stores of format 2. Like the stores, they never change.
import { Agent, extractText, tool } from "agentlite";
import { END, Graph } from "agentlite/graph";

const ORDER = { type: "object", properties: { euros: { type: "number" } } };

/** Calls the tool that the last message names, and otherwise repeats that message. */
const provider = {
  model: "echo",
  async chat({ messages }) {
    const text = extractText(messages.at(-1)).replace(/^\[This is not from the user.*\n*/, "news ");
    if (!["work", "refund", "transfer_to_billing"].includes(text)) return { content: `Re: ${text}` };
    const json = text === "refund" ? '{"euros":39}' : "{}";
    return { toolCalls: [{ id: `call_${messages.length}`, name: text, arguments: json }] };
  },
};

/** `work` is what the tool of that name does. */
export function desk({ work = () => "worked" } = {}) {
  const paid = [];
  const pay = ({ euros }) => (paid.push(euros), `paid ${euros}`);
  const tools = [
    tool({ name: "work", description: "Work.", run: work }),
    tool({ name: "refund", description: "Refund.", input: ORDER, needsApproval: true, run: pay }),
  ];
  const billing = new Agent({ name: "billing", provider, tools });
  const passOn = { name: "pass", tool: (call, next) => next(call) };
  const ask = async (_, context) => ({ colour: await context.ask("colour", { question: "Which colour?" }) });
  return {
    paid,
    support: new Agent({ name: "support", provider, tools, handoffs: [billing] }),
    hooked: new Agent({ name: "hooked", provider, tools, use: [passOn] }),
    survey: new Graph({ name: "survey", entry: "ask", nodes: { ask }, edges: { ask: END } }),
  };
}
