/** What the row of a run takes from its header. */
import { record } from "../util/wire-values.ts";
import type { RunLabels, RunRow } from "./backend.ts";
import type { Header } from "./entry.ts";
import { ownerKey } from "./whose.ts";

/** The kind of a message that no program has begun. */
export const QUEUED = "queued";
/** The kind of a message that a working run has taken into its own conversation. */
export const JOINED = "joined";
/** The kind of a run that only adds a message to its session. */
export const APPENDED = "appended";

const EXCERPT_CHARS = 200;

export function labelsOf(header: Header): RunLabels {
  const { kind, name, session, owner, tenant, whenBusy } = header;
  return { kind, name, session, owner, tenant, whenBusy, route: routeOf(header), excerpt: excerptOf(header) };
}

/** The routes of the runs that a server has by a key of its `agents`, a worker by one of its `programs`, and any other by name. */
export const ROUTES = {
  served: (key: string): string => `served:${key}`,
  submitted: (key: string): string => `submitted:${key}`,
  named: (name: string): string => `named:${name}`,
  /** A message that asks for no reply needs no program, so any runner adds it. */
  toAppend: "append",
};

export function isSubmitted({ route }: Pick<RunRow, "route">): boolean {
  return route?.startsWith(ROUTES.submitted("")) === true;
}

/** Nobody is there to see a run fail that a schedule has begun. */
export function isScheduled({ options }: Pick<Header, "options">): boolean {
  return record(options).schedule !== undefined;
}

/** Nobody takes up the runs of the command or of an eval unasked, so those have no route. */
export function routeOf({
  kind,
  name,
  options,
  whenBusy,
}: Pick<Header, "kind" | "name" | "options" | "whenBusy">): string | undefined {
  const { served, submitted, address, module } = record(options);
  if (whenBusy === "append") return ROUTES.toAppend;
  if (module !== undefined) return undefined;
  if (typeof served === "string") return ROUTES.served(served);
  if (typeof submitted === "string") return ROUTES.submitted(submitted);
  // Before format 3, a run that waited for a worker had Temporal's address here, and its program's key as its name.
  if (address !== undefined) return ROUTES.submitted(name);
  return options === undefined && kind !== "generate" ? ROUTES.named(name) : undefined;
}

export const ORIGINS = {
  run: (id: string): string => `run:${id}`,
  /** What a run's record says. Unlike what else has come from the run, it also goes when the run is pruned or rewound. */
  record: (id: string): string => `record:${id}`,
  session: (name: string): string => `session:${name}`,
  /** An owner of this name, in any tenant. */
  owner: (name: string): string => `owner:${name}`,
  tenant: (name: string): string => `tenant:${name}`,
  member: (owner: string, tenant: string): string => `member:${ownerKey({ owner, tenant })}`,
};

/** The origins of a copy of this run. Its session and its owner are among them, as the run itself may be pruned first. */
export function originsOfCopy({
  id,
  session,
  owner,
  tenant,
}: Pick<RunRow, "id" | "session" | "owner" | "tenant">): string[] {
  return [
    ORIGINS.run(id),
    ...(session === undefined ? [] : [ORIGINS.session(session)]),
    ...(owner === undefined ? [] : [ORIGINS.owner(owner)]),
    ...(tenant === undefined ? [] : [ORIGINS.tenant(tenant)]),
    ...(owner === undefined || tenant === undefined ? [] : [ORIGINS.member(owner, tenant)]),
  ];
}

export function isUnfinished({ status }: { readonly status: string }): boolean {
  return status !== "done" && status !== "stopped" && status !== "failed";
}

/** The beginning of a run's input, as text that any database takes. */
function excerptOf({ input, noteOn }: Header): string | undefined {
  if (input === null || noteOn) return undefined;
  const texts = Array.isArray(input) ? input.map((part) => (typeof part?.text === "string" ? part.text : "")) : [input];
  const text = texts.map((each) => (typeof each === "string" ? each : JSON.stringify(each))).join(" ");
  return text.slice(0, EXCERPT_CHARS).toWellFormed().normalize().replaceAll("\0", "").trim() || undefined;
}
