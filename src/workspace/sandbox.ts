import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { ConfigError } from "../core/errors.ts";

export interface SandboxOptions {
  /** @default false */
  readonly network?: boolean;
}

/** Toolchains and package caches that live in a home folder, without the credentials beside them. */
const TOOLCHAINS =
  ".nvm .volta .fnm .asdf .pyenv .rbenv .rustup .cargo/bin .cargo/registry .cargo/git .sdkman .bun .deno go .m2/repository .local/bin .local/lib .local/share/mise .local/share/uv";

let isChecked = false;

/** The command line that runs a command under bubblewrap: only the root can be written, and the home folder is hidden. */
export function sandboxed(
  argv: readonly string[],
  { root, cwd, network }: SandboxOptions & { root: string; cwd: string },
): string[] {
  const home = realpathSync(homedir());
  const onPath = (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => (/\/(bin|shims)$/.test(folder) ? folder : ""));
  const visible = [...TOOLCHAINS.split(" ").map((name) => join(home, name)), ...onPath, dirname(process.execPath)];
  const flags = [
    ["--die-with-parent", "--new-session", "--unshare-all", "--cap-drop", "ALL"],
    network ? ["--share-net"] : [],
    ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--setenv", "TMPDIR", "/tmp"],
    // Sockets there, such as Docker's, work through a read-only mount.
    ["--tmpfs", "/run", "--ro-bind-try", "/run/systemd/resolve", "/run/systemd/resolve"],
    home === "/" ? [] : ["--tmpfs", home],
    visible.filter((path) => path.startsWith(`${home}/`)).flatMap((path) => ["--ro-bind-try", path, path]),
    ["--bind", root, root, "--ro-bind-try", join(root, ".git"), join(root, ".git")],
    [root, cwd]
      .map((folder) => join(folder, ".agentlite"))
      .filter(existsSync)
      .flatMap((path) => ["--tmpfs", path]),
    ["--chdir", cwd, "--"],
  ].flat();
  if (!isChecked) {
    const { status, stderr, error } = spawnSync("bwrap", [...flags, "true"], { encoding: "utf8" });
    const why = error
      ? "bubblewrap is not installed. Install it (Linux only)"
      : `bubblewrap does not work here (${stderr?.trim()}). Allow user namespaces`;
    if (status !== 0) throw new ConfigError("sandbox_unavailable", `There is no sandbox: ${why}, or run without one.`);
    isChecked = true;
  }
  return ["bwrap", ...flags, ...argv];
}
