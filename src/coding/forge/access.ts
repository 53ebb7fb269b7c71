import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { ConfigError } from "../../index.ts";
import { checkKeys } from "../../core/internal.ts";
import { childEnv, gitConfig } from "../../workspace/internal.ts";
import { forgeUrlOf, GITHUB, type Whereabouts } from "./target.ts";

export interface GitHubApp {
  readonly id: string | number;
  /** In PEM form. */
  readonly privateKey: string;
  /** @default the installation on the repository */
  readonly installationId?: number;
}

export interface ForgeOptions {
  /** Its address in a browser. Its token goes nowhere else, but for `apiUrl`. */
  readonly url: string;
  /** @default "github" */
  readonly type?: "github" | "gitea" | "forgejo";
  readonly apiUrl?: string;
  readonly token?: string;
  readonly app?: GitHubApp;
}

/** How to reach one forge. With neither a token nor an app, it can only be read. */
export interface Access extends Pick<ForgeOptions, "token" | "app"> {
  readonly url: string;
  readonly apiUrl: string;
  readonly isGitHub: boolean;
}

/** By the options, else the usual variables, else the GitHub CLI. Each of these is tied to a host. */
export async function findAccess(url: string, forges: readonly ForgeOptions[]): Promise<Access> {
  for (const each of forges) checkKeys("A forge", each, ["url", "type", "apiUrl", "token", "app"]);
  const options = forges.find((each) => forgeUrlOf(each.url) === url);
  const { type = "github", app, apiUrl = usualApiUrl(url, type) } = options ?? {};
  const isGitHub = type === "github";
  const token =
    options?.token?.trim() || (isGitHub && !app ? (fromEnv(url) ?? (await fromCli(url, forges))) : undefined);
  if (options || token || url === GITHUB) return { url, apiUrl: forgeUrlOf(apiUrl), isGitHub, token, app };
  const example = `forges:\n  mine: { type: gitea, url: "${url}", token: "\${FORGE_TOKEN}" }  # or github, forgejo`;
  throw new ConfigError("forge_unknown", `${url} is not a known forge. Add it to agentlite.yaml:\n${example}`);
}

export async function whereabouts(folder: string, forges: readonly ForgeOptions[] = []): Promise<Whereabouts> {
  return {
    remoteUrl: await gitConfig("remote.origin.url", { cwd: folder, secrets: secretsOfForges(forges) }),
    forgeUrls: forges.map(({ url }) => forgeUrlOf(url)),
  };
}

export function secretsOfForges(forges: readonly ForgeOptions[]): string[] {
  return forges.flatMap(({ token, app }) => (token ?? app?.privateKey)?.trim() || []);
}

function usualApiUrl(url: string, type: string): string {
  if (type !== "github") return `${url}/api/v1`;
  return /^https:\/\/(github|[\w-]+\.ghe)\.com$/.test(url) ? url.replace("//", "//api.") : `${url}/api/v3`;
}

function fromEnv(url: string): string | undefined {
  const { GH_TOKEN, GITHUB_TOKEN, GITHUB_SERVER_URL, GH_HOST, GH_ENTERPRISE_TOKEN, GITHUB_ENTERPRISE_TOKEN } =
    process.env;
  // In a workflow, the token belongs to the server that runs it.
  if (url === forgeUrlOf(GITHUB_SERVER_URL || GITHUB)) return (GH_TOKEN || GITHUB_TOKEN)?.trim() || undefined;
  if (url === `https://${GH_HOST}`) return (GH_ENTERPRISE_TOKEN || GITHUB_ENTERPRISE_TOKEN)?.trim() || undefined;
  return undefined;
}

/** It gets no tokens in its environment, as it would hand one back for any host. */
async function fromCli(url: string, forges: readonly ForgeOptions[]): Promise<string | undefined> {
  const { protocol, host } = new URL(url);
  if (protocol !== "https:") return undefined;
  try {
    const options = { env: childEnv(secretsOfForges(forges)), timeout: 10_000 };
    return (await promisify(execFile)("gh", ["auth", "token", "--hostname", host], options)).stdout.trim() || undefined;
  } catch {
    return undefined;
  }
}
