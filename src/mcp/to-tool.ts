import type { CallToolResult, ContentBlock, Tool as McpTool } from "@modelcontextprotocol/client";
import type { Json } from "../util/json.ts";
import type { ContentPart } from "../core/message.ts";
import { digest } from "../util/text.ts";
import { type Tool, tool } from "../core/tool.ts";
import { ToolResult } from "../core/tool-result.ts";
import type { Connection } from "./connection.ts";
import { usableSchema } from "./input-schema.ts";

/**
 * `server__tool`, within what model servers accept. A name that had to change ends in a digest of the real one,
 * so it is unique, and the same whatever other tools exist, as a resumed run needs.
 */
function legalName(server: string, name: string): string {
  const full = `${server}__${name}`;
  if (/^[\w-]{1,64}$/.test(full) && !/__|_$/.test(server)) return full;
  return `${full.replace(/[^\w-]/g, "_").slice(0, 57)}_${digest(JSON.stringify([server, name])).slice(-6)}`;
}

export function toTool(connection: Connection, remote: McpTool): Tool {
  const { needsApproval, trustsReadOnlyHints } = connection.server;
  const readOnly = remote.annotations?.readOnlyHint === true;
  return tool({
    name: legalName(connection.name, remote.name),
    description: remote.description ?? remote.title ?? remote.name,
    input: usableSchema(remote.inputSchema),
    readOnly: readOnly && trustsReadOnlyHints === true,
    needsApproval:
      typeof needsApproval === "function"
        ? // The arguments were parsed from the model's JSON.
          (values) => needsApproval({ name: remote.name, arguments: values as Json, readOnly })
        : needsApproval,
    run: async (values, { signal }) => toResult(await connection.call(remote, values, signal)),
  });
}

function toResult({ content, structuredContent, isError = false }: CallToolResult): ToolResult {
  const parts = content.map(toPart);
  const json = structuredContent === undefined ? undefined : JSON.stringify(structuredContent);
  if (json && !repeatsText(structuredContent, parts))
    parts.push({ type: "text", text: (parts.length ? "\n" : "") + json });
  return new ToolResult(parts.length > 0 ? parts : undefined, isError);
}

/** Most servers give their structured result as text too, or wrap that text in an object of one field. */
function repeatsText(structured: unknown, parts: readonly ContentPart[]): boolean {
  const squeeze = (text: unknown): string =>
    (typeof text === "string" ? text : JSON.stringify(text)).replace(/\s/g, "");
  const fields = Object.values(structured ?? {});
  const forms = [structured, ...(fields.length === 1 ? fields : [])].map(squeeze);
  return parts.some((part) => part.type === "text" && forms.includes(squeeze(part.text)));
}

function toPart(block: ContentBlock, index: number): ContentPart {
  const text = (value: string): ContentPart => ({ type: "text", text: index > 0 ? `\n${value}` : value });
  switch (block.type) {
    case "text":
      return text(block.text);
    case "image":
    case "audio":
      return { type: `${block.type}_url`, url: `data:${block.mimeType};base64,${block.data}` };
    case "resource_link":
      return text(`[${block.name}](${block.uri})${block.description ? ` ${block.description}` : ""}`);
    case "resource": {
      const { resource } = block;
      if ("text" in resource) return text(resource.text);
      const { uri, blob, mimeType = "application/octet-stream" } = resource;
      const url = `data:${mimeType};base64,${blob}`;
      if (mimeType.startsWith("image/")) return { type: "image_url", url };
      if (mimeType.startsWith("text/")) return text(Buffer.from(blob, "base64").toString());
      return mimeType === "application/pdf"
        ? { type: "file", url }
        : text(`[${uri}: ${mimeType}, which a model cannot read]`);
    }
  }
}
