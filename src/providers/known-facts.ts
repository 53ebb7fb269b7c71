/** Finds a model's prices and context size in the published lists. */
import type { ModelFacts } from "../core/provider.ts";
import { bareName, traitsOf } from "./models.ts";
import type { ListedModel } from "./price-lists.ts";
import { SERVICES } from "./services.ts";

/** The makers whose models a gateway can only have bought from them. Others' weights also run on people's own servers. */
const CLOSED_MAKERS = ["openai", "anthropic", "google"];

/** Gives the function that looks the model up. The lists are loaded at its first call, and only if they may have it. */
export function knownFacts(service: string, model: string): (() => Promise<ModelFacts>) | undefined {
  const { maker = "", maxInputTokens = Infinity, contextTokens: ofFamily } = traitsOf(model);
  const ownList = SERVICES.find(({ name }) => name === service)?.priceList;
  // A server of unknown name is called "openai" or "anthropic", after the API that it speaks.
  const isGateway = ownList === undefined || ownList === "openai" || ownList === "anthropic";
  const isClosed = CLOSED_MAKERS.includes(maker) && service !== "ollama" && !model.includes(":");
  const [list, name] = isGateway ? [isClosed ? maker : undefined, bareName(model)] : [ownList, model.toLowerCase()];
  if (!list) return undefined;

  let found: Promise<ListedModel | undefined> | undefined;
  return async () => {
    found ??= findModel(list, name);
    const listed = await found;
    if (!listed) return ofFamily === undefined ? {} : { contextTokens: Math.min(ofFamily, maxInputTokens) };
    const period = listed.periods.findLast(({ constraint }) => holdsNow(constraint)) ?? listed.periods[0];
    // On Azure the name is a deployment's, and a small size that is wrong would have conversations cut for nothing.
    const isDoubtful = service === "azure.ai.openai" && (listed.contextTokens ?? 0) < 100_000;
    const size = isDoubtful ? undefined : (listed.contextTokens ?? ofFamily);
    const contextTokens = size && Math.min(size, maxInputTokens);
    return { contextTokens, prices: period?.prices };
  };
}

async function findModel(listId: string, name: string): Promise<ListedModel | undefined> {
  const { PRICE_LISTS } = await import("./price-lists.ts");
  const { models = [], fallbacks = [] } = (await PRICE_LISTS[listId]?.()) ?? {};
  let found = models.find(({ names, pattern }) => names.includes(name) || (pattern && new RegExp(pattern).test(name)));
  for (const other of fallbacks) found ??= await findModel(other, name);
  return found;
}

/** A price holds from a date on, or between two times of the day, in UTC. */
function holdsNow(constraint: ListedModel["periods"][number]["constraint"]): boolean {
  if (!constraint) return true;
  if (constraint.type === "start_date") return Date.now() >= Date.parse(constraint.start_date);
  const time = new Date().toISOString().slice(11, 19);
  const from = constraint.start_time.slice(0, 8);
  const to = constraint.end_time.slice(0, 8);
  return from <= to ? time >= from && time < to : time >= from || time < to;
}
