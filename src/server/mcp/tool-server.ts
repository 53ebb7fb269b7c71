/** An MCP server with one tool for each served agent. Every transport and protocol era uses it. */
import {
  CLIENT_CAPABILITIES_META_KEY,
  type ProtocolEra,
  ProtocolError,
  ProtocolErrorCode,
  type RequestId,
  Server,
  type ServerContext,
  type Tool,
} from "@modelcontextprotocol/server";
import { excerpt, isRecord } from "../../util/index.ts";
import { isAgent, type Servable } from "../../runner/internal.ts";
import type { Caller } from "../options.ts";
import type { Service } from "../service.ts";
import { AgentCall } from "./agent-call.ts";

/** Is told when a call begins, and gives a function to be called when it ends. */
export type OnCall = (requestId: RequestId, signal: AbortSignal) => () => void;

interface Setup {
  readonly era: ProtocolEra;
  readonly callerOf: (context: ServerContext) => Caller;
  readonly onCall?: OnCall;
}

export function createToolServer(service: Service, { era, callerOf, onCall }: Setup): Server {
  const server = new Server({ name: "agentlite", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", async (_request, context) => ({
    tools: (await service.startable(callerOf(context))).map((name) => toTool(name, service.program(name))),
  }));
  server.setRequestHandler("tools/call", async ({ params: { name, arguments: input = {} } }, context) => {
    if (!Object.hasOwn(service.agents, name)) {
      const message = `There is no tool "${excerpt(name, 80)}". tools/list gives their names.`;
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, message);
    }
    const envelope: Record<string, unknown> = { ...context.mcpReq.envelope };
    const capabilities = era === "modern" ? envelope[CLIENT_CAPABILITIES_META_KEY] : server.getClientCapabilities();
    const client = { era, caller: callerOf(context), showsForms: showsForms(capabilities) };
    const onEnd = onCall?.(context.mcpReq.id, context.mcpReq.signal);
    try {
      return await new AgentCall(service, { name, input, client, context }).respond();
    } finally {
      onEnd?.();
    }
  });
  return server;
}

function toTool(name: string, program: Servable): Tool {
  const prompt = isAgent(program)
    ? "What the agent should do or answer, with all that it needs to know."
    : "Text, or a JSON object to use as the first state.";
  const chat = "An id of your choice. Calls with the same id are one conversation. Without it, a call stands alone.";
  return {
    name,
    description: program.description || `Gives a task to "${name}", and returns its answer.`,
    inputSchema: {
      type: "object",
      properties: {
        prompt: { type: "string", description: prompt },
        ...(isAgent(program) && { chat: { type: "string", description: chat } }),
      },
      required: ["prompt"],
    },
  };
}

/** A client that names no mode of elicitation has forms. */
function showsForms(capabilities: unknown): boolean {
  const modes = isRecord(capabilities) ? capabilities.elicitation : undefined;
  return isRecord(modes) && (modes.form !== undefined || modes.url === undefined);
}
