import type { MockCall } from "agentlite/testing";
import type { Item, Report } from "../../src/ui/report/model.ts";
import { requestOf } from "../../src/ui/report/request.ts";

export const itemsOf = (item: Item): Item[] => [item, ...item.children.flatMap(itemsOf)];

export const itemAt = ({ root }: Report, key: string) => itemsOf(root).find((item) => item.key === key);

const asJson = (value: unknown) => JSON.parse(JSON.stringify(value));

/** What a provider got, in the form in which `shown` gives it. */
export function received({ systemPrompt, history, tools, settings }: MockCall, model = "mock") {
  return asJson({ model, systemPrompt, messages: history, tools, settings, notes: [] });
}

export const shown = (report: Report, key: string) => asJson(requestOf(report, key) ?? null);
