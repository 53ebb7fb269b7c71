/** Calls the server that this page came from. Its cookie, or the application's own, says who is calling. */
import { useCallback, useEffect, useState } from "preact/hooks";

const RECONNECT_MS = 1000;
/** The prefix that the handler is mounted under. */
const BASE = location.pathname.replace(/\/studio\/?$/, "");

export class ApiError extends Error {
  /** 0 if the server could not be reached. */
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }

  /** Trying again may help. */
  get isPassing(): boolean {
    return this.status === 0 || this.status >= 502;
  }
}

/** With a body, it is a POST. It throws an `ApiError` whose message can be shown. */
export async function request(
  path: string,
  { body, signal }: { body?: unknown; signal?: AbortSignal } = {},
): Promise<Response> {
  const post = body !== undefined && {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(BASE + path, { signal, ...post }).catch(unreachable);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new ApiError(
    response.status,
    error?.code ?? "failed",
    error?.message ?? `The server answered ${response.status}.`,
  );
}

export async function api<T>(path: string, options?: Parameters<typeof request>[1]): Promise<T> {
  const response = await request(path, options);
  return response.status === 204 ? (undefined as T) : response.json().catch(unreachable);
}

function unreachable(): never {
  throw new ApiError(0, "unreachable", "The server cannot be reached. Check that it is running.");
}

export interface Loaded<T> {
  /** The last that was loaded. It stays while the server is away. */
  readonly data?: T;
  readonly error?: ApiError;
  readonly reload: () => void;
}

/** Loads a path, again after `everyMs` if that is given, and again until a server that is away is back. */
export function useApi<T>(path: string, { everyMs }: { everyMs?: number } = {}): Loaded<T> {
  const [state, setState] = useState<{ path: string; data?: T; error?: ApiError }>({ path });
  const [reloads, setReloads] = useState(0);
  useEffect(() => {
    const leaving = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const load = async (): Promise<void> => {
      const result = await api<T>(path, { signal: leaving.signal }).then(
        (data) => ({ data, error: undefined }),
        (error: ApiError) => ({ error }),
      );
      if (leaving.signal.aborted) return;
      setState((before) => ({ ...(before.path === path && before), path, ...result }));
      const delayMs = result.error?.isPassing ? RECONNECT_MS : everyMs;
      if (delayMs !== undefined) timer = setTimeout(() => void load(), delayMs);
    };
    void load();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [path, everyMs, reloads]);
  const reload = useCallback(() => setReloads((count) => count + 1), []);
  return state.path === path ? { data: state.data, error: state.error, reload } : { reload };
}

export interface Action {
  readonly isBusy: boolean;
  readonly error?: Error;
  /** Does some work, and keeps its error for showing. */
  readonly run: (work: () => Promise<unknown>) => void;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ isBusy: false });
  const run = (work: () => Promise<unknown>): void => {
    setState({ isBusy: true });
    work().then(
      () => setState({ isBusy: false }),
      (error: Error) => setState({ isBusy: false, error }),
    );
  };
  return { ...state, run };
}
