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
  if (error?.status === 401) return <SignIn />;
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
        <p class="notice floating" role="status">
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

function SignIn(): VNode {
  const signIn = (event: Event): void => {
    event.preventDefault();
    const given = (new FormData(event.target as HTMLFormElement).get("token") as string).trim();
    location.search = `?${new URLSearchParams({ token: new URLSearchParams(given.split("?")[1]).get("token") ?? given })}`;
  };
  return (
    <div>
      <Empty title="You are not signed in">
        If this is your application's studio, sign in there and load this page again. If you started it with{" "}
        <code>agentlite studio</code> or <code>serve</code>, paste the link that it printed. That link changes with each
        start, unless <code>AGENTLITE_TOKEN</code> is set. What you had typed is kept in this tab.
      </Empty>
      <form class="row sign-in" onSubmit={signIn}>
        <input name="token" type="password" aria-label="Link or token" placeholder="Link or token" required />
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </div>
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
