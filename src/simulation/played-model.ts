/** Plays a model from the schemas that it is sent. The same request gets the same reply, so a retry makes the same calls. */
import { generateSync, type JsonSchema } from "json-schema-faker";
import { type ChatRequest, extractText, type JsonObject, type Message, type Reply, type ToolCall } from "../index.ts";
import { digest, isRecord, record, text, tryParseJson } from "../util/index.ts";
import { Dice } from "./history.ts";

/** Such as `17`, `A-17` or an address. */
const ID_LIKE = /[\w.+-]+@[\w-]+(\.[\w-]+)+|[A-Za-z_-]*\d[\w-]*/g;
/** What the loop says to the model in the user's place begins like this. */
const NOT_THE_USERS =
  /^(\[This is not from the user|The goal is not met|Your answer does not fit|A summary of the earlier)/;

export function playedReply({ messages, tools, outputSchema }: ChatRequest, seed: number): Reply {
  const place = messages.findLastIndex((each) => each.role === "user" && !NOT_THE_USERS.test(extractText(each)));
  const prompt = place === -1 ? "" : extractText(messages[place]!);
  const since = messages.slice(place + 1);
  const made = since.flatMap((each) => (each.role === "assistant" && each.toolCalls) || []);
  // A summary may have taken earlier turns away, so the last call's id says how many there were.
  const turn = Number(/^turn(\d+)_/.exec(made.at(-1)?.id ?? "")?.[1] ?? made.length);
  const idOf = (index: number): string => `turn${turn + 1}_${messages.length}_${index}`;
  const child = uncollectedChild(since, made);
  if (child) return { toolCalls: [{ id: idOf(0), name: "agent__collect", arguments: JSON.stringify({ id: child }) }] };
  const diceFor = (purpose: string): Dice =>
    new Dice(Number.parseInt(digest(`${seed} ${prompt} ${purpose}`), 36) % 2 ** 31);
  // A late result and a refusal get words, as the calls for this message have been made.
  const isNews = since.some(({ role }) => role === "user");
  const worthCalling = tools.filter(({ name }) => name === "agent__spawn" || !name.startsWith("agent__"));
  const turnsWithCalls = worthCalling.length === 0 || isNews ? 0 : diceFor("turns").pick([0, 1, 1, 1, 1, 2, 2, 3]);
  const dice = diceFor(`turn ${turn}`);
  if (turn >= turnsWithCalls) {
    return {
      content: outputSchema
        ? JSON.stringify(valueFor(outputSchema, prompt, dice))
        : `I have seen to it: ${prompt.slice(-200)}`,
    };
  }
  const toolCalls = Array.from({ length: dice.pick([1, 1, 1, 2]) }, (_, index) => {
    const { name, description, parameters } = dice.pick(worthCalling)!;
    const agent = name === "agent__spawn" && dice.pick([...description.matchAll(/^- ([^:]+):/gm)])?.[1];
    const input = agent ? { agent, prompt } : valueFor(parameters, prompt, dice);
    return { id: idOf(index), name, arguments: JSON.stringify(input) };
  });
  return { content: dice.chance(0.3) ? "One moment." : [], toolCalls };
}

/** A team's lead may not finish while a child of its works. */
function uncollectedChild(since: readonly Message[], made: readonly ToolCall[]): string | undefined {
  const spawns = new Set(made.flatMap(({ id, name }) => (name === "agent__spawn" ? id : [])));
  const results = since.filter((each) => each.role === "tool" && spawns.has(each.toolCallId));
  const children = results.flatMap((each) => text(record(tryParseJson(extractText(each))).id) || []);
  const collected = made.flatMap(({ name, arguments: input }) =>
    name === "agent__collect" ? [record(tryParseJson(input)).id] : [],
  );
  return children.find((id) => !collected.includes(id));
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
      if (type === "string") return [name, (dice.chance(0.5) && dice.pick(prompt.match(ID_LIKE) ?? [])) || prompt];
      const fits = (type === "number" || type === "integer") && number >= Number(minimum) && number <= Number(maximum);
      return [name, fits ? number : made[name]];
    }),
  );
}
