import { spawnSync } from "node:child_process";

/** The program that a variable names, else the one on the PATH. */
export function program(variable, name, howToInstall) {
  const path = process.env[variable] ?? name;
  if (!spawnSync(path, ["--version"]).error) return path;
  throw new Error(`This test needs ${name}. Install it (${howToInstall}), and put it on the PATH or set ${variable}.`);
}
