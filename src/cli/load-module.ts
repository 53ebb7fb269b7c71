import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type AgentRunOptions, type ChatProvider, ConfigError, type DepsFor, type Json, type Run } from "../index.ts";
import { errorCode, errorMessage } from "../core/internal.ts";
import type { Whose } from "../runs/internal.ts";
import { isRecord } from "../util/index.ts";

/** An agent or a graph. It is known by its shape, as a module may have its own copy of the library. */
export interface Startable {
  readonly name?: string;
  start(input: Json, options: AgentRunOptions): Run<unknown>;
  resume(runId: string, options: never): Promise<unknown>;
}

export interface UserProgram {
  readonly program: Startable;
  readonly deps?: unknown;
  /** Gives one owner's deps, in a server or a worker. */
  readonly depsFor?: DepsFor;
  /** More programs for a server or a worker, by name. */
  readonly programs?: Readonly<Record<string, Startable>>;
  /** Models that a fork can be tried on, by name. */
  readonly models?: Readonly<Record<string, ChatProvider>>;
  /** What the module exports for a simulation, which checks it. */
  readonly forSimulation?: { readonly world?: unknown; readonly messages?: unknown; readonly check?: unknown };
}

/** Its default export is an agent or a graph, or a function that makes one. It may also export `deps`, `depsFor`, `programs` and `models`. */
export async function loadModule(path: string): Promise<UserProgram> {
  const refuse = (why: string, cause?: unknown): ConfigError =>
    new ConfigError("invalid_module", `The module ${path} ${why}`, { cause });
  if (!existsSync(path)) throw refuse("does not exist. Check --module.");
  let program: unknown;
  let deps: unknown;
  let depsFor: UserProgram["depsFor"];
  let programs: UserProgram["programs"];
  let models: UserProgram["models"];
  let forSimulation: UserProgram["forSimulation"];
  try {
    const exported = await import(pathToFileURL(resolve(path)).href);
    ({ default: program, deps, depsFor, programs, models } = exported);
    forSimulation = { world: exported.world, messages: exported.messages, check: exported.check };
    if (typeof program === "function") program = await program();
  } catch (cause) {
    const hint =
      errorCode(cause) === "ERR_UNKNOWN_FILE_EXTENSION"
        ? ' For TypeScript on this Node, set NODE_OPTIONS="--import tsx".'
        : "";
    throw refuse(`failed to load: ${errorMessage(cause)}.${hint}`, cause);
  }
  program ??= Object.values(programs ?? {})[0];
  if (isStartable(program)) return { program, deps, depsFor, programs, models, forSimulation };
  throw refuse("must have an Agent or a Graph, or a function that makes one, as its default export.");
}

/** The module's `programs`. A default export that is not among them goes by `default`, and by its own name. */
export function programsOf({ program, programs = {} }: UserProgram): Record<string, Startable> {
  if (Object.values(programs).includes(program)) return programs;
  const { name = "" } = program;
  const isNamed = /^\w[\w.-]{0,63}$/.test(name) && name !== "agent" && name !== "graph";
  return { default: program, ...(isNamed && { [name]: program }), ...programs };
}

/** One of the module's programs, with the deps that a server or a worker would give it for this owner. */
export async function pickProgram(user: UserProgram, name: string, { owner, tenant }: Whose): Promise<UserProgram> {
  const programs = new Map(Object.entries({ default: user.program, ...programsOf(user) }));
  const program = programs.get(name);
  if (program) return { ...user, program, deps: user.depsFor ? await user.depsFor(owner, tenant) : user.deps };
  const known = [...programs.keys()].join(", ");
  throw new ConfigError("unknown_program", `The module has no program "${name}". It has ${known}. Check --module.`);
}

function isStartable(value: unknown): value is Startable {
  return isRecord(value) && typeof value.start === "function";
}
