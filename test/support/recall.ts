import { extractText } from "agentlite";
import { MockProvider } from "agentlite/testing";

/** It knows that some words mean the same. With another `order`, it is another model of the same size. */
export function topicEmbedder(order = [/dog|puppy/i, /car|vehicle/i, /rain|weather/i]) {
  const embed = async (texts) => {
    embed.texts.push(...texts);
    return texts.map((text) => order.map((topic) => Number(topic.test(text))));
  };
  embed.texts = [] as string[];
  return embed;
}

export const said = (...texts) => texts.map((text, index) => ({ id: `m${index}`, role: "user", text, at: 0 }));

/** A model that says "Fine." after its script, and keeps the text of each request. */
export function listener(...script) {
  const requests: string[] = [];
  const provider = new MockProvider(({ history }) => {
    requests.push(history.map(extractText).join("\n"));
    const next = script.shift() ?? "Fine.";
    return typeof next === "function" ? next(requests.at(-1)) : next;
  });
  return { provider, requests };
}
