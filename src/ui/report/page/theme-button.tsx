import type { VNode } from "preact";

/** Switches away from the system's theme, and back. */
export function ThemeButton(): VNode {
  const toggle = (): void => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  };
  return (
    <button type="button" aria-label="Light / dark" title="Light / dark" onClick={toggle}>
      ◐
    </button>
  );
}
