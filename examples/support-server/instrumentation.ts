/** Next.js calls this when the server starts, so that due runs go on before any request has come. */
export async function register(): Promise<void> {
  if (process.env.NEXT_RUNTIME === "nodejs") await import("./lib/server.ts");
}
