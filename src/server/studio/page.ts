import { policyHash, readPages } from "../../ui/report/internal.ts";

let page: { readonly html: string; readonly policy: string } | undefined;

/** One document that holds no data, and that may call only the server it came from. */
export function studioPage(): Response {
  page ??= build();
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": page.policy,
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
  };
  return new Response(page.html, { headers });
}

function build(): NonNullable<typeof page> {
  const { script, style } = readPages().studio;
  const allowed = `script-src ${policyHash(script)}; style-src ${policyHash(style)}; connect-src 'self'; img-src data:`;
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>AgentLite</title>
<style>${style}</style>
<body>
<script>${script}</script>
`;
  return {
    html,
    policy: `default-src 'none'; ${allowed}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`,
  };
}
