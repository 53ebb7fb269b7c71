/** The server was not reached, or has refused. */
export class RequestError extends Error {}

/** `fetch`, but it throws an error whose message can be shown. */
export async function request(url: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init).catch((cause: unknown) => {
    throw init?.signal?.aborted ? cause : new RequestError("The server cannot be reached.", { cause });
  });
  if (response.ok || response.status === 304) return response;
  const body: { error?: { message: string } } = await response.json().catch(() => ({}));
  throw new RequestError(body.error?.message ?? `The server answered with status ${response.status}.`);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
