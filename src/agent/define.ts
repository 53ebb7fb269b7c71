import { ConfigError } from "../core/errors.ts";
import { checkKeys, checkLimit } from "../core/options.ts";
import { compileSchema, type Schema } from "../core/schema.ts";
import { checkSettings } from "../core/settings.ts";
import { Toolset } from "../core/toolset.ts";
import { checkFormerNames } from "../runs/run-options.ts";
import { CHOSEN_BY_RUN, toToolset } from "./from-deps.ts";
import { checkExtensions, withKeys } from "./hooks.ts";
import type { AgentOptions, Handoff } from "./options.ts";
import type { Definition } from "./loop-state.ts";

const OPTIONS =
  `provider name formerNames description systemPrompt tools toolLimits toolMode settings maxIterations output
  maxOutputRetries until maxGoalChecks maxHistory store use handoffs isOutputInPrompt`.split(/\s+/);

/** Checks an agent's options, and fills in their defaults. */
export function define<Deps, Output extends Schema | undefined>(options: AgentOptions<Deps, Output>): Definition<Deps> {
  if (typeof options?.provider !== "function" && typeof options?.provider?.chat !== "function") {
    throw new ConfigError("invalid_option", "An Agent needs a provider, such as new OpenAIProvider({ model }).");
  }
  checkKeys("An Agent", options, OPTIONS);
  const { provider, tools, toolLimits, toolMode = "native", settings, output, until, maxHistory } = options;
  const { maxIterations = 50, maxOutputRetries = 2, maxGoalChecks = 5 } = options;
  if (toolMode !== "native" && toolMode !== "text") {
    throw new ConfigError("invalid_option", `toolMode must be "native" or "text", but is ${JSON.stringify(toolMode)}.`);
  }
  checkLimit("maxIterations", maxIterations);
  checkLimit("maxOutputRetries", maxOutputRetries, 0);
  checkLimit("maxGoalChecks", maxGoalChecks);
  // A summary, the prompt and a reply.
  checkLimit("maxHistory", maxHistory, 3);
  checkKeys("toolLimits", toolLimits ?? {}, ["timeoutMs", "maxOutputChars", "maxConcurrent"]);
  for (const [name, value] of Object.entries(toolLimits ?? {})) checkLimit(`toolLimits.${name}`, value);
  if (settings) checkSettings(settings);
  checkFormerNames(options.formerNames);
  const { name = "agent", description, systemPrompt, use = [], handoffs = [] } = options;
  checkExtensions(use);
  if (!Array.isArray(handoffs)) throw notAnAgent();
  for (const each of handoffs) if (typeof each !== "function") definitionOf(each);
  let targets: Definition<Deps>[] | undefined;
  return {
    name,
    description,
    systemPrompt,
    formerNames: options.formerNames,
    ...(typeof provider === "function" ? { provider: CHOSEN_BY_RUN, providerFor: provider } : { provider }),
    ...(typeof tools === "function" ? { tools: new Toolset(), toolsFor: tools } : { tools: toToolset(tools) }),
    toolLimits,
    toolMode,
    settings,
    maxIterations,
    output: output && compileSchema(output, "The agent's output"),
    isOutputInPrompt: options.isOutputInPrompt,
    maxOutputRetries,
    until,
    maxGoalChecks,
    maxHistory,
    extensions: withKeys(use),
    handoffs: () => (targets ??= handoffs.map((each) => definitionOf<Deps>(each))),
  };
}

/** The definition of each `Agent`. */
export const DEFINITIONS = new WeakMap<object, unknown>();

function definitionOf<Deps>(handoff: Handoff<Deps>): Definition<Deps> {
  const definition = DEFINITIONS.get(typeof handoff === "function" ? handoff() : handoff);
  if (!definition) throw notAnAgent();
  // The type of `handoffs` has checked its deps.
  return definition as Definition<Deps>;
}

function notAnAgent(): ConfigError {
  return new ConfigError("invalid_option", "handoffs must be a list of agents, or of functions that each give one.");
}
