// Model servers on loopback that refuse what the real ones refuse. No hosted service can be reached from a test,
// so each of their published rules is written down as code, with its source.
import { text } from "node:stream/consumers";
import { SUMMARIZE } from "../../src/agent/prompts.ts";
import { listen, sse } from "../support/server.ts";

/** In a script: the server says, in its own words, that the conversation is too long. */
export const OVERFLOW = Symbol("overflow");
/** In a script: a refusal that ends the run, which then has to be resumed. */
export const OUTAGE = Symbol("outage");

/** `check` gives the server's error, as a message or as `{ message, param }`, if the body breaks the rule. */
export const rule = (source, check) => ({ source, check });

export const unknownField = (body, known) => Object.keys(body).find((field) => !known.includes(field));

/** A schema, and all those inside it. */
export const schemasIn = (schema): any[] =>
  schema
    ? [schema, ...[Object.values(schema.properties ?? {}), schema.items, schema.anyOf].flat().flatMap(schemasIn)]
    : [];

export const hasRootUnion = (schema) => ["anyOf", "oneOf", "allOf"].some((keyword) => keyword in schema);

/**
 * `routes` maps a path to `{ rules, overflow, events }`, or to a function that answers by itself. The script has the
 * model's replies, as a `MockProvider` takes them. A request for a summary is answered without using one up.
 */
export async function strictServer(routes, script: any[]) {
  const server = { baseUrl: "", script, requests: [] as any[], refused: [] as string[] };
  let replies = 0;
  const origin = await listen(async (request, response) => {
    const raw = await text(request);
    const body = raw ? JSON.parse(raw) : {};
    const route = routes[request.url];
    const refuse = (error, status = 400) => {
      const fields = typeof error === "string" ? { message: error } : error;
      response.writeHead(status).end(JSON.stringify({ error: { type: "invalid_request_error", ...fields } }));
    };
    if (!route) return refuse("Unknown route.", 404);
    if (typeof route === "function") return response.end(JSON.stringify(route(body)));

    for (const { check } of route.rules) {
      const error = check(body);
      if (!error) continue;
      server.refused.push(error.message ?? error);
      return refuse(error);
    }
    server.requests.push({ path: request.url, body });
    const next = raw.includes(SUMMARIZE.slice(0, 40)) ? "They read some files." : script.shift();
    if (next === OVERFLOW) return refuse(route.overflow);
    if (next === OUTAGE || next === undefined) return refuse("This project is suspended.");
    replies++;
    const calls = (next.toolCalls ?? []).map(({ name, arguments: input = {} }, index) => ({
      id: `call_${replies}_${index}`,
      name,
      json: JSON.stringify(input),
    }));
    response.end(sse(...route.events({ text: typeof next === "string" ? next : "", calls }, body)));
  });
  server.baseUrl = `${origin}/v1`;
  return server;
}
