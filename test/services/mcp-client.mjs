// The client that the MCP conformance suite drives. It plays the user, too: it signs in and accepts forms.
import { connectMcp } from "agentlite/mcp";

const { client_id, client_secret } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const saved = { client: client_id && { client_id, client_secret } };
const redirectUrl = "http://localhost:3000/callback";
const authProvider = {
  redirectUrl,
  clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
  clientMetadata: { client_name: "test", redirect_uris: [redirectUrl] },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => (saved.verifier = verifier),
  redirectToAuthorization: (url) => (saved.signIn = url),
};
const waitForAuthorization = async () =>
  new URL((await fetch(saved.signIn, { redirect: "manual" })).headers.get("location")).searchParams;

const server = { url: process.argv.at(-1), authProvider, waitForAuthorization };
const mcp = await connectMcp({ s: server }, { onElicit: () => ({ action: "accept", content: {} }) });
for (const { name } of mcp.tools) console.log(await mcp.tools.handle({ id: "1", name, arguments: '{"a":2,"b":3}' }));
await mcp.close();
