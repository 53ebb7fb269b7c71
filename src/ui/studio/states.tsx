/** What a view shows while it loads, when it has nothing, and when something has gone wrong. */
import type { ComponentChildren, VNode } from "preact";
import type { Loaded } from "./api.ts";

export function WhenLoaded<T>({
  loaded,
  children,
}: {
  loaded: Loaded<T>;
  children: (data: T) => ComponentChildren;
}): VNode {
  const { data, error, reload } = loaded;
  if (error && !error.isPassing) {
    return (
      <div class="notice failed row" role="alert">
        {error.message}
        <button type="button" onClick={reload}>
          Try again
        </button>
      </div>
    );
  }
  return (
    <>
      {error && (
        <p class="notice" role="status">
          Reconnecting… {data !== undefined && "What you see may be out of date."}
        </p>
      )}
      {data !== undefined
        ? children(data)
        : !error && (
            <p class="empty quiet" role="status">
              Loading…
            </p>
          )}
    </>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty stack">
      <h2>{title}</h2>
      <p class="quiet">{children}</p>
    </div>
  );
}

export function Problem({ error }: { error: Error | undefined }): VNode | null {
  return error ? (
    <p class="notice failed" role="alert">
      {error.message}
    </p>
  ) : null;
}
