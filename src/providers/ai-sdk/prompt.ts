import type {
  JSONValue,
  LanguageModelV3FilePart,
  LanguageModelV3Message as SdkMessage,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import {
  type ContentPart,
  extractText,
  isMedia,
  type MediaPart,
  type ProviderCallPart,
  type ProviderData,
  type ProviderResultPart,
} from "../../core/message.ts";
import type { ChatRequest } from "../../core/provider.ts";
import { fileAsText } from "../../core/text-files.ts";
import { inOrder } from "../blocks.ts";
import {
  argumentsObject,
  ownData,
  parseDataUrl,
  repairHistory,
  withMediaAfterResults,
  withPairedProviderCalls,
} from "../request-rules.ts";
import { record } from "../../util/wire-values.ts";

type UserPart = Extract<SdkMessage, { role: "user" }>["content"][number];
type ReplyPart = Extract<SdkMessage, { role: "assistant" }>["content"][number];

/** The conversation in the AI SDK's terms. Its versions 2 to 4 differ, for our purposes, only in a file's data. */
export function toSdkPrompt({ systemPrompt, messages }: ChatRequest, source: string, version: string): SdkMessage[] {
  const prompt: SdkMessage[] = systemPrompt ? [{ role: "system", content: systemPrompt }] : [];
  const names = new Map<string, string>();
  const toPart = (part: ContentPart): UserPart[] => {
    if (!isMedia(part)) return part.type === "text" ? [{ type: "text", text: part.text }] : [];
    const text = fileAsText(part);
    return [text === undefined ? toFile(part, version) : { type: "text", text }];
  };
  // The model gave this metadata in the form that it takes back.
  const optionsOf = (item: { providerData?: ProviderData }): SharedV3ProviderOptions | undefined =>
    record(ownData(item, source)).metadata as SharedV3ProviderOptions | undefined;

  for (const message of withMediaAfterResults(repairHistory(withPairedProviderCalls(messages), /^[\w-]{1,40}$/))) {
    if (message.role === "system") prompt.push({ role: "system", content: extractText(message) });
    else if (message.role === "assistant") {
      const content = inOrder(message, source).flatMap((item): ReplyPart[] => {
        const providerOptions = optionsOf(item);
        if ("type" in item && (item.type === "provider_call" || item.type === "provider_result"))
          return item.providerData?.source === source ? [{ ...toServersPart(item), providerOptions }] : [];
        if ("type" in item) {
          const isKept = item.type === "text" || (item.type === "reasoning" && item.providerData?.source === source);
          return isKept ? [{ type: item.type, text: item.text, providerOptions }] : [];
        }
        names.set(item.id, item.name);
        return [
          {
            type: "tool-call",
            toolCallId: item.id,
            toolName: item.name,
            input: argumentsObject(item.arguments),
            providerOptions,
          },
        ];
      });
      if (content.length > 0) prompt.push({ role: "assistant", content });
    } else if (message.role === "tool") {
      const { toolCallId, isError } = message;
      const output = {
        type: isError ? "error-text" : "text",
        value: extractText(message).toWellFormed() || "(no output)",
      } as const;
      const result = { type: "tool-result", toolCallId, toolName: names.get(toolCallId) ?? "", output } as const;
      const last = prompt.at(-1);
      if (last?.role === "tool") last.content.push(result);
      else prompt.push({ role: "tool", content: [result] });
    } else prompt.push({ role: "user", content: message.content.flatMap(toPart) });
  }
  return prompt;
}

function toServersPart(part: ProviderCallPart | ProviderResultPart): ReplyPart {
  const toolCallId = part.id;
  if (part.type === "provider_call")
    return { type: "tool-call", toolCallId, toolName: part.name, input: part.input, providerExecuted: true };
  const { name, result } = record(part.providerData?.value);
  // The model gave this result as JSON.
  const output = { type: part.isError ? "error-json" : "json", value: result as JSONValue } as const;
  return { type: "tool-result", toolCallId, toolName: String(name), output };
}

function toFile({ type, url, filename }: MediaPart, version: string): LanguageModelV3FilePart {
  const inline = parseDataUrl(url);
  const mediaType = inline?.mediaType ?? { image_url: "image/*", audio_url: "audio/*", file: "application/pdf" }[type];
  const tagged = inline ? { type: "data", data: inline.base64 } : { type: "url", url: new URL(url) };
  // Version 4 tags the data, which version 3's types do not know.
  const data = version === "v4" ? (tagged as unknown as string) : (tagged.data ?? tagged.url);
  return { type: "file", mediaType, filename, data };
}
