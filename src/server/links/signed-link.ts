/** A link that names one wait and one person, and that only a holder of the secret can make. */

import { createHmac, timingSafeEqual } from "node:crypto";
import { checkKeys, checkLimit, checkName } from "../../core/internal.ts";
import { ConfigError, type RunSummary } from "../../index.ts";
import type { LinkOptions } from "../options.ts";

const EXPIRES_IN_MS = 3 * 86_400_000;
const LEAST_SECRET_CHARS = 32;

export interface LinkClaims {
  readonly runId: string;
  /** Tells the run from a later one with the same id. */
  readonly createdAt: number;
  readonly waitId: string;
  readonly by: string;
  readonly expiresAt: number;
}

export function checkLinkOptions(options: LinkOptions): void {
  checkKeys("links", options, ["url", "secret", "expiresInMs"]);
  checkLimit("links.expiresInMs", options.expiresInMs);
  if (typeof options.url !== "string" || !/^https?:\/\/[^?#]+$/.test(options.url) || !URL.canParse(options.url))
    throw new ConfigError(
      "invalid_option",
      'links.url must be where people reach the handler, such as "https://example.com/api/agents".',
    );
  if (typeof options.secret !== "string" || options.secret.length < LEAST_SECRET_CHARS)
    throw new ConfigError(
      "invalid_option",
      `links.secret must have ${LEAST_SECRET_CHARS} characters or more. Make one with: openssl rand -hex 32`,
    );
}

export function makeLink(
  options: LinkOptions | undefined,
  { run, waitId, by, now }: { run: RunSummary; waitId: string; by: string; now: number },
): string {
  if (!options)
    throw new ConfigError("invalid_option", "A link has to be signed. Give createHandler `links: { url, secret }`.");
  checkName("The name of a link's recipient", by);
  const { url, secret, expiresInMs = EXPIRES_IN_MS } = options;
  const expiresAt = Math.min(now + expiresInMs, Number.MAX_SAFE_INTEGER);
  const claims: LinkClaims = { runId: run.id, createdAt: run.createdAt, waitId, by, expiresAt };
  const text = Buffer.from(JSON.stringify(claims)).toString("base64url");
  return `${url.replace(/\/$/, "")}/links/${text}.${signatureOf(text, secret)}`;
}

/** Gives nothing unless the token was made with this secret. */
export function readToken(token: string, { secret }: LinkOptions): LinkClaims | undefined {
  const [text = ""] = token.split(".", 1);
  const given = Buffer.from(token);
  const expected = Buffer.from(`${text}.${signatureOf(text, secret)}`);
  const isOurs = given.length === expected.length && timingSafeEqual(given, expected);
  return isOurs ? JSON.parse(Buffer.from(text, "base64url").toString()) : undefined;
}

function signatureOf(text: string, secret: string): string {
  return createHmac("sha256", secret).update(`agentlite link ${text}`).digest("base64url");
}
