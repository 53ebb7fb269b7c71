/** What stands before the handler in `agentlite serve`: one token, and checks of Host and Origin. */
import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { isIP } from "node:net";
import type { Handler } from "./handler.ts";
import type { Caller } from "./options.ts";
import { checkedId } from "./request.ts";

/** The owner of what the token's holder does in their own name. */
export const TOKEN_OWNER = "admin";
const OWNER_HEADER = "x-agentlite-owner";

/** Whoever has the token is an admin. A backend that has it names its user in a header, and then has only their rights. */
export function byToken(token: string): (request: Request) => Caller | undefined {
  const cookie = cookieOf(token);
  return ({ headers, url }) => {
    const bearer = /^Bearer +(.*)$/i.exec(headers.get("authorization") ?? "")?.[1];
    const hasCookie = (): boolean => (headers.get("cookie") ?? "").split(/; */).some((each) => isSame(each, cookie));
    const hasToken = bearer === undefined ? hasCookie() || isSame(tokenInLink(url), token) : isSame(bearer, token);
    if (!hasToken) return undefined;
    const user = headers.get(OWNER_HEADER);
    // The prefix keeps a user from being named as the token's holder is.
    return user === null ? { owner: TOKEN_OWNER, isAdmin: true } : { owner: `user:${checkedId(OWNER_HEADER, user)}` };
  };
}

/** A browser sends no bearer token when it opens a link. So the studio's link has the token, and gets a cookie for it. */
export function givingCookie(listener: Handler["listener"], token: string): Handler["listener"] {
  return (request, response) => {
    const given = tokenInLink(request.url ?? "");
    if (given !== undefined && isSame(given, token))
      response.setHeader("set-cookie", `${cookieOf(token)}; Path=/; HttpOnly; SameSite=Lax`);
    listener(request, response);
  };
}

function tokenInLink(url: string): string | undefined {
  const link = url.includes("token=") ? URL.parse(url, "http://localhost") : null;
  return (link?.pathname === "/studio" && link.searchParams.get("token")) || undefined;
}

/** A browser keeps cookies by host and not by port, so each token has a name of its own. */
function cookieOf(token: string): string {
  const digest = createHash("sha256").update(`cookie ${token}`).digest("hex");
  return `agentlite-${digest.slice(0, 8)}=${digest.slice(8)}`;
}

/** It takes the same time however much of the secret is right. */
function isSame(given: string | undefined, secret: string): boolean {
  const hash = (text: string): Buffer => createHash("sha256").update(text).digest();
  return given !== undefined && timingSafeEqual(hash(given), hash(secret));
}

export interface Allowed {
  /** Names that the server may be called by, besides localhost and any IP address. */
  readonly hosts: readonly string[];
  /** Origins of pages that may call it, besides its own. */
  readonly origins: readonly string[];
}

/** A page on another site can point its own name at this machine, or call it by its address. Both are refused here. */
export function checkingSource(listener: Handler["listener"], { hosts, origins }: Allowed): Handler["listener"] {
  const names = ["localhost", ...hosts.map((host) => host.toLowerCase())];
  return (request, response) => {
    const { host = "", origin } = request.headers;
    const { hostname = "" } = URL.parse(`http://${host}`) ?? {};
    if (!names.includes(hostname) && !isIP(hostname.replace(/^\[|\]$/g, ""))) {
      return refuse(response, "This server does not go by that Host. Start it with --allow-host NAME.");
    }
    if (origin === undefined || URL.parse(origin)?.host === host.toLowerCase()) return listener(request, response);
    if (!origins.includes(origin)) {
      return refuse(response, "Pages of that Origin may not call this server. Start it with --allow-origin URL.");
    }
    allowOrigin(request, response, origin);
    if (request.method === "OPTIONS") response.writeHead(204).end();
    else listener(request, response);
  };
}

function allowOrigin({ headers }: IncomingMessage, response: ServerResponse, origin: string): void {
  response.setHeader("access-control-allow-origin", origin);
  response.setHeader("access-control-allow-methods", "GET, POST, DELETE");
  response.setHeader("access-control-allow-headers", headers["access-control-request-headers"] ?? "*");
  response.setHeader("access-control-expose-headers", "*");
  response.setHeader("vary", "origin");
}

function refuse(response: ServerResponse, message: string): void {
  response.writeHead(403, { "content-type": "application/json" });
  response.end(JSON.stringify({ error: { code: "forbidden", message } }));
}
