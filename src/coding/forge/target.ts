import { ConfigError } from "../../index.ts";
import { excerpt } from "../../util/index.ts";

export interface RepositoryName {
  /** The forge's address in a browser, without a final slash. */
  readonly forgeUrl: string;
  readonly owner: string;
  readonly repo: string;
}

/** An issue or a pull request. */
export interface Target extends RepositoryName {
  readonly number: number;
}

/** What a short name is completed from. */
export interface Whereabouts {
  /** The `origin` of the clone that we are in. */
  readonly remoteUrl?: string | undefined;
  /** The addresses of the configured forges. */
  readonly forgeUrls?: readonly string[];
}

export const GITHUB = "https://github.com";
const NAME = String.raw`(?!\.\.?(?:[/#]|$))[\w.-]+`;
const NUMBER = String.raw`[1-9]\d{0,9}`;
const ITEM_PATH = new RegExp(`^(.*?)/(${NAME})/(${NAME})/(?:issues|pulls?)/(${NUMBER})(?:[/.].*)?$`);
const REPOSITORY_PATH = new RegExp(`^(.*?)/(${NAME})/(${NAME}?)(?:\\.git)?/?$`);
const SHORT_ITEM = new RegExp(`^(?:(${NAME}/${NAME})#|#?)(${NUMBER})$`);
const SHORT_REPOSITORY = new RegExp(`^(${NAME})/(${NAME})$`);

/** Takes a full URL with any suffix or anchor, `owner/repo#12`, or `#12` or `12` inside a clone. */
export function parseTarget(given: unknown, where: Whereabouts = {}): Target {
  const text = typeof given === "string" ? given.trim() : "";
  const url = webUrl(text);
  const [, prefix, owner, repo, number] = ITEM_PATH.exec(url?.pathname ?? "") ?? [];
  if (url && owner && repo) return { forgeUrl: originOf(url) + prefix, owner, repo, number: Number(number) };
  const [, name, short] = SHORT_ITEM.exec(text) ?? [];
  if (short) return { ...parseRepository(name, where), number: Number(short) };
  const what = text ? `"${excerpt(text, 100)}" names no issue or pull request.` : "Name an issue or a pull request.";
  throw invalid(`${what} Write its URL, owner/repo#12, or 12 inside a clone.`);
}

/** Takes a URL, `owner/repo`, or nothing inside a clone. */
export function parseRepository(text: string | undefined, where: Whereabouts = {}): RepositoryName {
  const { remoteUrl = "", forgeUrls = [] } = where;
  const clone = fromUrl(remoteUrl) ?? fromSsh(remoteUrl, forgeUrls);
  if (text === undefined) {
    if (clone) return clone;
    throw invalid("This folder is not a clone with an `origin` on a forge. Name the repository, or give a full URL.");
  }
  const [, owner, repo] = SHORT_REPOSITORY.exec(text) ?? [];
  const forgeUrl = clone?.forgeUrl ?? (forgeUrls.length === 1 ? forgeUrls[0]! : GITHUB);
  const named = owner && repo ? { forgeUrl, owner, repo } : fromUrl(text);
  if (named) return named;
  throw invalid(`"${excerpt(text, 100)}" names no repository. Write its URL, or owner/repo.`);
}

export function repositoryUrl({ forgeUrl, owner, repo }: RepositoryName): string {
  return `${forgeUrl}/${owner}/${repo}`;
}

/** One spelling of a forge's address, to compare it with others. */
export function forgeUrlOf(address: string): string {
  const url = webUrl(address);
  if (url) return originOf(url) + url.pathname.replace(/\/+$/, "");
  throw new ConfigError("invalid_option", `A forge's url must start with http:// or https://, but is "${address}".`);
}

function fromUrl(text: string): RepositoryName | undefined {
  const url = webUrl(text);
  const [, prefix, owner, repo] = REPOSITORY_PATH.exec(url?.pathname ?? "") ?? [];
  return url && owner && repo ? { forgeUrl: originOf(url) + prefix, owner, repo } : undefined;
}

/** An SSH address has no scheme or port for the web, so those are the configured forge's. */
function fromSsh(text: string, forgeUrls: readonly string[]): RepositoryName | undefined {
  const [, host, path] = /^(?:ssh:\/\/)?(?:[^@/]+@)?([\w.-]+)(?::\d+\/|:\/?|(?<=^ssh:.*)\/)(.+)$/.exec(text) ?? [];
  const name = host && fromUrl(`https://${host.replace(/^ssh\.(?=github\.com$)/, "")}/${path}`);
  if (!name) return undefined;
  return { ...name, forgeUrl: forgeUrls.find((url) => new URL(url).hostname === host) ?? name.forgeUrl };
}

function webUrl(text: string): URL | undefined {
  return /^https?:\/\//i.test(text) && text.length < 2000 && URL.canParse(text) ? new URL(text) : undefined;
}

function originOf(url: URL): string {
  return /^(www\.)?github\.com$/.test(url.host) ? GITHUB : url.origin;
}

function invalid(message: string): ConfigError {
  return new ConfigError("invalid_target", message);
}
