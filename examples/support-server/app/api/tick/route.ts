import { hasSecret } from "../../../lib/sign-in.ts";
import { handler } from "../../../lib/server.ts";

/** Where no process stays up, have your host's cron call this each minute. */
export async function GET(request: Request): Promise<Response> {
  if (!hasSecret(request, process.env.CRON_SECRET)) return new Response(null, { status: 401 });
  await handler.tick({ timeoutMs: 50_000 });
  return new Response(null, { status: 204 });
}
