import type { VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";

const KEY = "agentlite-theme";

/** A browser may deny a page its storage. */
function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

/** Switches away from the system's theme, and back. The choice is kept. */
export function ThemeButton(): VNode {
  const toggle = (): void => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
    storage()?.setItem(KEY, style.colorScheme);
  };
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = storage()?.getItem(KEY) ?? "";
  }, []);
  return (
    <button type="button" aria-label="Light / dark" title="Light / dark" onClick={toggle}>
      ◐
    </button>
  );
}
