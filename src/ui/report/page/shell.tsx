/** The frame of every page: a bar with the theme's button, over a part that scrolls. */
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { ThemeButton } from "./theme-button.tsx";

/** How long a view has to load what was there before its old scroll position is given up. */
const RESTORE_MS = 10_000;

interface Props {
  /** A place that the reader comes back to is scrolled as they left it. */
  readonly place: string;
  readonly nav?: ComponentChildren;
  readonly children: ComponentChildren;
}

const scrolled = new Map<string, number>();

export function Shell({ place, nav, children }: Props): VNode {
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => keepScroll(main.current!, place), [place]);
  return (
    <>
      <header class="top">
        <span class="brand">AgentLite</span>
        <nav aria-label="Views">{nav}</nav>
        <ThemeButton />
      </header>
      <main ref={main}>{children}</main>
    </>
  );
}

/** Returns the function that ends the keeping. */
function keepScroll(main: HTMLElement, place: string): () => void {
  const wanted = scrolled.get(place) ?? 0;
  const leaving = new AbortController();
  const giveUpAt = Date.now() + RESTORE_MS;
  let isRestoring = true;
  const restore = (): void => {
    if (!isRestoring || leaving.signal.aborted) return;
    main.scrollTop = wanted;
    isRestoring = main.scrollTop < wanted - 1 && Date.now() < giveUpAt;
    if (isRestoring) requestAnimationFrame(restore);
  };
  restore();
  const { signal } = leaving;
  for (const type of ["wheel", "pointerdown", "keydown"])
    main.addEventListener(type, () => (isRestoring = false), { signal });
  main.addEventListener("scroll", () => isRestoring || scrolled.set(place, main.scrollTop), { signal });
  return () => leaving.abort();
}
