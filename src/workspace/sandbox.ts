import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { ConfigError } from "../core/errors.ts";
import { findCredentials } from "./credentials.ts";

export interface SandboxOptions {
  /** @default false */
  readonly network?: boolean;
  /** @internal */
  readonly writesGit?: boolean;
  /** @internal A folder to be the home folder, so that the packages which one command fetches are there for the next. */
  readonly ownHome?: string;
}

/** Toolchains and package caches that live in a home folder, without the credentials beside them. */
const TOOLCHAINS =
  ".nvm .volta .fnm .asdf .pyenv .rbenv .rustup .cargo/bin .sdkman .bun .deno .local/bin .local/lib .local/share/mise .local/share/uv".split(
    " ",
  );
const CACHES = [".cargo/registry", ".cargo/git", "go", ".m2/repository"];

const ISOLATION =
  "--die-with-parent --new-session --unshare-all --cap-drop ALL --ro-bind / / --dev /dev --proc /proc".split(" ");

/** The PATH on which a bubblewrap that works was found. */
let checkedWith: string | undefined;

/** The command line that runs a command under bubblewrap: only the root can be written, and the home folder is hidden. */
export function sandboxed(argv: readonly string[], options: SandboxOptions & { root: string; cwd: string }): string[] {
  const { root, cwd, network, writesGit, ownHome } = options;
  const home = realpathSync(homedir());
  const onPath = (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => (/\/(bin|shims)$/.test(folder) ? folder : ""));
  const visible = [
    ...[...TOOLCHAINS, ...(ownHome ? [] : CACHES)].map((name) => join(home, name)),
    ...onPath,
    dirname(process.execPath),
  ];
  const isUnder = (path: string, folder: string): boolean => path.startsWith(`${folder}/`);
  const isVisible = (path: string): boolean =>
    isUnder(path, root) || ![home, "/tmp", "/run"].some((each) => isUnder(path, each));
  // A pipeline's checkout has only what is committed, and its commits must see that as it is.
  const credentials = findCredentials(root).filter(({ path }) => isVisible(path) && !(ownHome && isUnder(path, root)));
  const settings = [
    process.env.XDG_CONFIG_HOME,
    process.env.XDG_DATA_HOME && join(process.env.XDG_DATA_HOME, "agentlite"),
  ];
  const flags = [
    ISOLATION,
    network ? ["--share-net"] : [],
    ["--tmpfs", "/tmp", "--setenv", "TMPDIR", "/tmp"],
    // Sockets there, such as Docker's, work through a read-only mount.
    ["--tmpfs", "/run", "--ro-bind-try", "/run/systemd/resolve", "/run/systemd/resolve"],
    home === "/" ? [] : ownHome ? ["--bind", ownHome, home] : ["--tmpfs", home],
    visible.filter((path) => path.startsWith(`${home}/`)).flatMap((path) => ["--ro-bind-try", path, path]),
    ["--bind", root, root],
    writesGit ? [] : ["--ro-bind-try", join(root, ".git"), join(root, ".git")],
    [root, cwd]
      .map((folder) => join(folder, ".agentlite"))
      .filter(existsSync)
      .flatMap((path) => ["--tmpfs", path]),
    credentials.flatMap(({ path, isFolder }) => (isFolder ? ["--tmpfs", path] : ["--dev-bind", "/dev/null", path])),
    settings.flatMap((path) =>
      path && existsSync(path) && isVisible(path) && !isUnder(root, path) ? ["--tmpfs", path] : [],
    ),
    ["--chdir", cwd, "--"],
  ].flat();
  checkSandbox();
  return ["bwrap", ...flags, ...argv];
}

/** Throws unless bubblewrap works here. */
export function checkSandbox(): void {
  if (checkedWith === process.env.PATH) return;
  const { status, stderr, error } = spawnSync("bwrap", [...ISOLATION, "true"], {
    encoding: "utf8",
    env: { PATH: process.env.PATH },
  });
  const why = error
    ? "bubblewrap is not installed. Install it (Linux only)"
    : `bubblewrap does not work here (${stderr?.trim()}). Allow user namespaces`;
  if (status !== 0) throw new ConfigError("sandbox_unavailable", `There is no sandbox: ${why}, or run without one.`);
  checkedWith = process.env.PATH;
}
