/**
 * A STAND-IN FOR SIGNING IN: it believes a cookie that anyone can get, so anyone can be anyone, staff included.
 * Check your own session in `signedIn` before you let others reach the server.
 */
import { createHash, timingSafeEqual } from "node:crypto";
import type { Caller } from "agentlite/server";

/** Made-up users of two made-up shops, which are the tenants. */
export const ACCOUNTS = ["user-1@north", "user-2@north", "staff@north", "user-1@south", "staff@south"];

export function signedIn(request: Request): Pick<Caller, "owner" | "tenant" | "isAdmin"> | undefined {
  const account = /(?:^|; )account=([^;]+)/.exec(request.headers.get("cookie") ?? "")?.[1] ?? "";
  const [owner = "", tenant] = account.split("@");
  // Only an admin may approve, and this one sees the runs of their own shop only.
  return ACCOUNTS.includes(account) ? { owner, tenant, isAdmin: owner === "staff" } : undefined;
}

export function signInAs(account: string): Response {
  if (!ACCOUNTS.includes(account)) return new Response("There is no such account.", { status: 404 });
  const location = account.startsWith("staff@") ? "/api/ai/studio#/inbox" : "/";
  return new Response(null, {
    status: 303,
    headers: { location, "set-cookie": `account=${account}; Path=/; HttpOnly; SameSite=Lax` },
  });
}

/** For other programs, which send a secret as a bearer token. While none is set, all are refused. */
export function hasSecret(request: Request, secret: string | undefined): boolean {
  const hash = (text: string): Buffer => createHash("sha256").update(text).digest();
  return !!secret && timingSafeEqual(hash(request.headers.get("authorization") ?? ""), hash(`Bearer ${secret}`));
}
