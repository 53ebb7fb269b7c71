import { clipMiddle, isRecord, record, text } from "../../util/index.ts";
import type { Report } from "./model.ts";
import { type PageFiles, readPages } from "./page-files.ts";
import { policyHash } from "./policy-hash.ts";

/** "# v2 git bundle" or "# v3 git bundle", in base64. */
const BUNDLE_START = /^IyB2M[iy]BnaXQgYnVuZGxl/;
const SHOWN_BUNDLE_CHARS = 80;

let files: PageFiles | undefined;

/** One page that loads nothing. The run is in it only as JSON, and its script makes text nodes of that. */
export function toHtml(report: Report): string {
  const { script, style } = (files ??= readPages().page);
  const allowed = `script-src ${policyHash(script)}; style-src ${policyHash(style)}; img-src data:`;
  const policy = `default-src 'none'; ${allowed}; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>AgentLite</title>
<style>${style}</style>
<body>
<div id="page"></div>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="report">${JSON.stringify(report, cutBundle).replaceAll("<", "\\u003c")}</script>
<script>${script}</script>
`;
}

/** A pipeline's checkpoint holds a git bundle of up to 10 MB, which nobody can read. Every other value is whole. */
function cutBundle(_name: string, item: unknown): unknown {
  if (!isRecord(item) || !text(item.key).endsWith("/checkpoint")) return item;
  const checkpoint = record(item.value);
  const bundle = text(checkpoint.bundle);
  if (!BUNDLE_START.test(bundle)) return item;
  return { ...item, value: { ...checkpoint, bundle: clipMiddle(bundle, SHOWN_BUNDLE_CHARS) } };
}
