/** A STAND-IN FOR SIGNING IN: the page's address names the user, and the server believes it. */
export const user: string = new URLSearchParams(location.search).get("user") ?? "user-1";

/** `fetch` as the signed-in user. It throws an error whose message can be shown. */
export async function request(url: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const headers = {
    ...Object.fromEntries(new Headers(init?.headers)),
    "content-type": "application/json",
    "x-user": user,
  };
  const response = await fetch(url, { ...init, headers }).catch((cause: unknown) => {
    throw init?.signal?.aborted ? cause : new Error("The server cannot be reached.", { cause });
  });
  if (response.ok || response.status === 304) return response;
  const body: { error?: { message: string } } = await response.json().catch(() => ({}));
  throw new Error(body.error?.message ?? `The server answered with status ${response.status}.`);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
