/** Keeps a finger from hitting what it did not aim at. */
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Longer than a double tap, and than it takes to notice that something has moved. */
const SETTLE_MS = 600;

/** Its buttons take no press for a moment after they have appeared or moved, or `face` has changed. */
export function Steady({ face, children }: { readonly face?: string; readonly children: ComponentChildren }): VNode {
  const box = useRef<HTMLDivElement>(null);
  const [settled, setSettled] = useState<string>();
  const [look, setLook] = useState<string>();
  useLayoutEffect(() => setLook(`${face} ${topOf(box.current)}`));
  useLayoutEffect(() => {
    setSettled(undefined);
    const timer = setTimeout(() => setSettled(look), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [look]);
  const isSettled = look !== undefined && settled === look;
  return (
    <div ref={box} class={isSettled ? "steady" : "steady settling"}>
      {children}
    </div>
  );
}

/** Scrolling does not change it. */
function topOf(element: Element | null): number {
  return element instanceof HTMLElement ? element.offsetTop + topOf(element.offsetParent) : 0;
}

/** It never gets lower than it has been, so what is below it does not slide up. */
export function NoShrink({ children }: { readonly children: ComponentChildren }): VNode {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const element = box.current!;
    const observer = new ResizeObserver(() => (element.style.minHeight = `${element.offsetHeight}px`));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return <div ref={box}>{children}</div>;
}
