/** The page of a signed link. It has no script, so that it works in the browser of any mail app. */

import { html, raw } from "hono/html";
import type { Decision, Json, Wait } from "../../index.ts";
import { policyHash } from "../../ui/report/internal.ts";
import { isRecord } from "../../util/index.ts";
import type { HttpError } from "../http-error.ts";

type Html = ReturnType<typeof html>;

const STYLE = `:root { color-scheme: light dark; font: 17px/1.45 system-ui, sans-serif; }
main { max-width: 32rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; }
dt, .quiet { opacity: 0.75; font-size: 0.9rem; }
dd { margin: 0 0 0.75rem; white-space: pre-wrap; font-weight: 600; }
textarea { display: block; box-sizing: border-box; width: 100%; margin: 0.25rem 0 1rem; padding: 0.5rem; font: inherit; }
.buttons { display: flex; flex-wrap: wrap; gap: 1rem; }
button { flex: 1; min-height: 3rem; padding: 0 1rem; border: 1px solid GrayText; border-radius: 0.5rem; font: inherit; }
button[value="approve"] { background: #1a6b3c; color: white; }`;

export function askingPage({ program, wait, by }: { program: string; wait: Wait; by: string }): Promise<Response> {
  const title =
    wait.kind === "question"
      ? wait.question
      : wait.kind === "rerun"
        ? `Run ${wait.name} again?`
        : `Approve ${wait.name}?`;
  const deadline = wait.deadline !== undefined && `Please answer by ${new Date(wait.deadline).toUTCString()}.`;
  const body = html`${wait.kind === "rerun" && html`<p>It was interrupted, and may have taken effect already. Check that first.</p>`}
    ${wait.kind !== "question" && fields(wait.arguments)}
    <form method="post">${controls(wait)}</form>
    <p class="quiet">Asked by ${program}. Your answer goes on record as that of ${by}. ${deadline}</p>`;
  return page(200, title, body);
}

export function answeredPage(decision: Decision, by: string): Promise<Response> {
  const title = typeof decision !== "object" ? "Answered" : decision.approved ? "Approved" : "Denied";
  return page(200, title, html`<p>This is on record as the answer of ${by}. You can close this page.</p>`);
}

export function refusalPage({ status, message }: HttpError): Promise<Response> {
  const [first = "", ...rest] = message.split(/(?<=\.) /);
  return page(status, first, html`<p>${rest.join(" ")}</p>`);
}

function fields(data: Json): Html {
  const entries: [string, unknown][] = isRecord(data) ? Object.entries(data) : data === null ? [] : [["", data]];
  const shown = (value: unknown): string => visible(typeof value === "string" ? value : JSON.stringify(value, null, 2));
  return html`<dl>${entries.map(([name, value]) => html`<dt>${visible(name)}</dt><dd>${shown(value)}</dd>`)}</dl>`;
}

/** Characters that turn text round could make one account number look like another. */
function visible(text: string): string {
  return text.replace(/\p{Bidi_Control}/gu, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function controls(wait: Wait): Html {
  const button = (value: string, label = value): Html => html`<button name="answer" value="${value}">${label}</button>`;
  if (wait.kind !== "question") {
    return html`<label>Reason (optional)<textarea name="reason" maxlength="2000"></textarea></label>
      <div class="buttons">${button("deny", "Deny")}${button("approve", "Approve")}</div>`;
  }
  if (wait.options) return html`<div class="buttons">${wait.options.map((option) => button(option))}</div>`;
  return html`<label>Your answer<textarea name="answer" maxlength="10000" required></textarea></label>
    <div class="buttons"><button>Send</button></div>`;
}

async function page(status: number, title: string, body: Html): Promise<Response> {
  const whole = await html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${visible(title)}</title>
<style>${raw(STYLE)}</style>
<main><h1>${visible(title)}</h1>${body}</main>`;
  const allowed = `style-src ${policyHash(STYLE)}; img-src data:; form-action 'self'`;
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": `default-src 'none'; ${allowed}; base-uri 'none'; frame-ancestors 'none'`,
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-robots-tag": "noindex",
  };
  return new Response(whole.toString(), { status, headers });
}
