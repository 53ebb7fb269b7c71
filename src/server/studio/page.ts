import { type Shell, shellOf } from "../../ui/report/internal.ts";

let shell: Shell | undefined;

/** One document that holds no data, and that may call only the server it came from. */
export function studioPage(status = 200): Response {
  shell ??= shellOf("studio");
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": `${shell.policy}; frame-ancestors 'none'`,
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
  };
  return new Response(shell.html, { status, headers });
}
