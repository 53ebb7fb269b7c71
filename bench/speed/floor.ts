// The least that a loop on node:http can do: it validates nothing, and has no events, retries or timeouts.
import type { AgentRun, AgentSetup } from "./workloads.ts";

interface Call {
  readonly id: string;
  readonly type: "function";
  readonly function: { readonly name: string; arguments: string };
}

interface Chunk {
  readonly choices: readonly {
    readonly delta: { readonly content?: string; readonly tool_calls?: readonly (Call & { index: number })[] };
  }[];
}

// Not `import`, which would load all of undici.
const { Agent, request } = process.getBuiltinModule("node:http");
const pool = new Agent({ keepAlive: true, maxFreeSockets: Infinity });

export function agent({ baseURL, tools, maxSteps }: AgentSetup): AgentRun {
  const { hostname, port, pathname } = new URL(`${baseURL}/chat/completions`);
  const headers = { "content-type": "application/json", authorization: "Bearer none" };
  const target = { hostname, port, path: pathname, method: "POST", headers, agent: pool };
  const send = (body: object, onChunk: (chunk: Chunk) => void): Promise<void> =>
    new Promise((resolve, reject) => {
      let rest = "";
      const onData = (text: string): void => {
        const events = (rest + text).split("\n\n");
        rest = events.pop()!;
        for (const event of events) if (event !== "data: [DONE]") onChunk(JSON.parse(event.slice(6)));
      };
      request(target, (response) =>
        response.setEncoding("utf8").on("data", onData).on("end", resolve).on("error", reject),
      )
        .on("error", reject)
        .end(JSON.stringify(body));
    });
  const byName = new Map(tools.map((tool) => [tool.name, tool]));
  const specs = tools.map(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters },
  }));
  return async (prompt, onText) => {
    const messages: object[] = [{ role: "user", content: prompt }];
    for (let step = 0; step < maxSteps; step++) {
      let text = "";
      const calls: Call[] = [];
      await send({ model: "bench", stream: true, messages, tools: specs }, ({ choices }) => {
        const delta = choices[0]?.delta;
        if (delta?.content) {
          text += delta.content;
          onText(delta.content);
        }
        for (const { index, id, function: part } of delta?.tool_calls ?? []) {
          (calls[index] ??= {
            id,
            type: "function",
            function: { name: part.name, arguments: "" },
          }).function.arguments += part.arguments;
        }
      });
      if (calls.length === 0) return text;
      messages.push({ role: "assistant", content: text || null, tool_calls: calls });
      for (const { id, function: call } of calls)
        messages.push({
          role: "tool",
          tool_call_id: id,
          content: await byName.get(call.name)!.execute(JSON.parse(call.arguments)),
        });
    }
    throw new Error("There were too many steps.");
  };
}
