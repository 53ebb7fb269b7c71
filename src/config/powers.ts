/** What a config would do that a stranger's must not: start a program, read a variable, or name a host or an account. */
import { digest } from "../util/index.ts";
import { toProviderType } from "./presets.ts";
import { revealAll } from "./secret.ts";
import type { ConfigData } from "./types.ts";

/**
 * One line for each, which changes whenever what it stands for does. `variables` has those that the config has read,
 * whose values are shown by their names. `own` is the user's config.
 */
export function powersOf(
  data: ConfigData,
  { variables, own }: { variables: ReadonlyMap<string, string | undefined>; own: ConfigData },
): string[] {
  const shown = (value: unknown): string =>
    JSON.stringify(value, (_key, each) => (typeof each === "string" ? withNamesForValues(each, variables) : each));
  const lines = [...variables.keys()].map((name) => `read the variable ${name}`);

  for (const [name, { command, args = [], cwd, env, url, headers, disabled }] of Object.entries(data.mcp_servers)) {
    if (disabled) continue;
    const what = command ? `run ${shown([command, ...args])}` : `connect to ${shown(url)}`;
    const details = shown({ cwd, ...revealAll(env), ...revealAll(headers) });
    lines.push(`${what} as the MCP server "${name}"${details === "{}" ? "" : `, with ${details}`}`);
  }
  for (const [name, { type, base_url: url, api_key: key, headers }] of Object.entries(data.providers)) {
    if (!url && !key && !headers && !Object.hasOwn(own.providers, name)) continue;
    const account = (key ?? headers) && `, with credentials ${digest(shown([key?.reveal(), revealAll(headers)]))}`;
    lines.push(`send prompts to ${url ? shown(url) : type} as the provider "${name}"${account ?? ""}`);
  }
  for (const [name, { extra_body: extra }] of Object.entries(data.models))
    if (extra) lines.push(`add ${shown(extra)} to each request to the model "${name}"`);
  for (const { url, api_url: apiUrl, token, app } of Object.values(data.forges)) {
    const account = (token ?? app) && `, with credentials ${digest(shown([token?.reveal(), app?.id]))}`;
    lines.push(`use the forge ${shown(url)}${apiUrl ? ` through ${shown(apiUrl)}` : ""}${account ?? ""}`);
  }
  return [...lines, ...downloadsOf(data).map((model) => `load the model ${shown(model)} into this process`)];
}

export function withNamesForValues(text: string, variables: ReadonlyMap<string, string | undefined>): string {
  const byLength = [...variables].toSorted(([, a = ""], [, b = ""]) => b.length - a.length);
  return byLength.reduce((sofar, [name, value]) => (value ? sofar.replaceAll(value, `\${${name}}`) : sofar), text);
}

/** Any model but its own that the embedded engine is told to fetch. */
function downloadsOf({ providers, models, agents, default_model: usual, embedder }: ConfigData): string[] {
  const inAgents = Object.values(agents).flatMap(({ model, fallback_models: others = [] }) => [model, ...others]);
  const written = [usual, embedder, ...inAgents].flatMap((name) => {
    const [, provider, model] = /^([^/]+)\/(.+)$/.exec(name ?? "") ?? [];
    return provider && model ? { provider, model } : [];
  });
  return [...Object.values(models), ...written]
    .filter(
      ({ provider, model }) =>
        (providers[provider]?.type ?? toProviderType(provider)) === "local" && model !== "default",
    )
    .map(({ model }) => model);
}
