/** An agent's model and tools, where they are chosen for each run from its deps. */

import { ConfigError } from "../core/errors.ts";
import type { ChatProvider } from "../core/provider.ts";
import { Toolset } from "../core/toolset.ts";
import type { FromDeps, Tools } from "./options.ts";

/** The `provider` of an agent that has none until a run chooses it. */
export const CHOSEN_BY_RUN: ChatProvider = {
  model: "chosen from deps",
  chat() {
    throw new ConfigError("invalid_option", "This agent chooses its provider from each run's deps. Run the agent.");
  },
};

export function toToolset<Deps>(tools: Tools<Deps> | undefined): Toolset<Deps> {
  return tools instanceof Toolset ? tools : new Toolset(tools);
}

export async function chooseProvider<Deps>(choose: FromDeps<Deps, ChatProvider>, deps: Deps): Promise<ChatProvider> {
  const provider = await choose(deps);
  if (typeof provider?.chat !== "function") throw gaveNothing("provider", "a provider");
  return provider;
}

export async function chooseTools<Deps>(choose: FromDeps<Deps, Tools<Deps>>, deps: Deps): Promise<Toolset<Deps>> {
  const tools = await choose(deps);
  // Without its tools, a resumed run would tell the model that an approved call does not exist.
  if (typeof tools !== "object" || tools === null) throw gaveNothing("tools", "a list of tools");
  return toToolset(tools);
}

function gaveNothing(option: string, expected: string): ConfigError {
  return new ConfigError(
    "invalid_option",
    `The agent's \`${option}\` function must give ${expected}. Check the run's deps.`,
  );
}
