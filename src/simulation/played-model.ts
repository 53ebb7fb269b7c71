/** Plays a model from the schemas that it is sent. The same request gets the same reply, so a retry makes the same calls. */
import { generateSync, type JsonSchema } from "json-schema-faker";
import { type ChatRequest, extractText, type JsonObject, type Reply, type ToolSpec } from "../index.ts";
import { digest, isRecord, record } from "../util/index.ts";
import { Dice } from "./history.ts";

/** What the loop says to the model in the user's place begins like this. */
const NOT_THE_USERS =
  /^(\[This is not from the user|The goal is not met|Your answer does not fit|A summary of the earlier)/;

export function playedReply({ messages, tools, outputSchema }: ChatRequest, seed: number): Reply {
  const place = messages.findLastIndex((each) => each.role === "user" && !NOT_THE_USERS.test(extractText(each)));
  const prompt = place === -1 ? "" : extractText(messages[place]!);
  const since = messages.slice(place + 1);
  const turn = since.filter(({ role }) => role === "assistant").length;
  const diceFor = (purpose: string): Dice =>
    new Dice(Number.parseInt(digest(`${seed} ${prompt} ${purpose}`), 36) % 2 ** 31);
  // A late result and a refusal get words, as the calls for this message have been made.
  const isNews = since.some(({ role }) => role === "user");
  const turnsWithCalls = tools.length === 0 || isNews ? 0 : diceFor("turns").pick([0, 1, 1, 1, 1, 2, 2, 3]);
  const dice = diceFor(`turn ${turn}`);
  if (turn >= turnsWithCalls) {
    return {
      content: outputSchema
        ? JSON.stringify(valueFor(outputSchema, prompt, dice))
        : `I have seen to it: ${prompt.slice(-200)}`,
    };
  }
  const toolCalls = Array.from({ length: dice.pick([1, 1, 1, 2]) }, (_, index) => {
    const { name, parameters }: ToolSpec = dice.pick(tools)!;
    return {
      id: `call_${messages.length}_${index}`,
      name,
      arguments: JSON.stringify(valueFor(parameters, prompt, dice)),
    };
  });
  return { content: dice.chance(0.3) ? "One moment." : [], toolCalls };
}

/** A field that takes any number or text gets it from the message, so that a tool finds the order that was named. */
function valueFor(schema: JsonObject, prompt: string, dice: Dice): unknown {
  // It is a JSON Schema, as `tool` has checked.
  const made = generateSync(schema as JsonSchema, {
    seed: dice.between(0, 2 ** 30),
    maxDepth: 4,
    fillProperties: false,
    failOnInvalidTypes: false,
  });
  if (!isRecord(made)) return made;
  const number = Number(dice.pick(prompt.match(/\d+/g) ?? []) ?? dice.between(1, 20));
  const fields = Object.entries(record(schema.properties)).filter(([name]) => name in made);
  return Object.fromEntries(
    fields.map(([name, field]) => {
      const { type, minimum = -Infinity, maximum = Infinity, description: _, ...rules } = record(field);
      if (Object.keys(rules).length > 0) return [name, made[name]];
      if (type === "string") return [name, prompt];
      const fits = (type === "number" || type === "integer") && number >= Number(minimum) && number <= Number(maximum);
      return [name, fits ? number : made[name]];
    }),
  );
}
