import { clipMiddle, isRecord, record, text } from "../../util/index.ts";
import type { Report } from "./model.ts";
import { readPages } from "./page-files.ts";
import { policyHash } from "./policy-hash.ts";

/** "# v2 git bundle" or "# v3 git bundle", in base64. */
const BUNDLE_START = /^IyB2M[iy]BnaXQgYnVuZGxl/;
const SHOWN_BUNDLE_CHARS = 80;
/** What could end the script, or what a terminal that prints the file would obey. */
const UNSAFE = /[<\u007F-\u009F\u202A-\u202E\u2066-\u2069\uFFFE\uFFFF]/g;

export interface Shell {
  readonly html: string;
  /** Its Content-Security-Policy. */
  readonly policy: string;
}

export function toHtml(report: Report): string {
  return shellOf("page", { id: "report", data: report }).html;
}

/** The one document of the studio, a run's file and an eval's. What it shows is in it only as JSON, and its script makes text nodes of that. */
export function shellOf(name: "page" | "studio", held?: { id: "report" | "eval"; data: object }): Shell {
  const { script, style } = readPages()[name];
  const allowed = `script-src ${policyHash(script)}; style-src ${policyHash(style)}; img-src data:`;
  const policy = `default-src 'none'; ${allowed}; ${held ? "" : "connect-src 'self'; "}base-uri 'none'; form-action 'none'`;
  const json =
    held &&
    JSON.stringify(held.data, cutBundle).replace(
      UNSAFE,
      (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>AgentLite</title>
<style>${style}</style>
<body>
<div id="page"></div>
<noscript>This page needs JavaScript.</noscript>
${held ? `<script type="application/json" id="${held.id}">${json}</script>` : ""}
<script>${script}</script>
`;
  return { html, policy };
}

/** A pipeline's checkpoint holds a git bundle of up to 10 MB, which nobody can read. Every other value is whole. */
function cutBundle(_name: string, item: unknown): unknown {
  if (!isRecord(item) || !text(item.key).endsWith("/checkpoint")) return item;
  const checkpoint = record(item.value);
  const bundle = text(checkpoint.bundle);
  if (!BUNDLE_START.test(bundle)) return item;
  return { ...item, value: { ...checkpoint, bundle: clipMiddle(bundle, SHOWN_BUNDLE_CHARS) } };
}
