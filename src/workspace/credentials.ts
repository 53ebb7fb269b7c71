/** Finds the files in and above a project that hold secrets, which a sandbox must hide. */
import { constants, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { canAccess } from "./list-files.ts";

const ALWAYS =
  /^(\.env(?!\.(example|sample|template)$)(\..*|rc)?|\.(netrc|pypirc|pgpass|git-credentials|dev\.vars|aws|ssh|gnupg|kube|docker)|id_(rsa|ecdsa|ed25519))$/i;
/** These are settings, and may have a token among them. */
const SOMETIMES = /^\.(npmrc|yarnrc(\.yml)?)$/;
const HAS_SECRET = /_auth|AuthToken|_password|extraheader|:\/\/[^/\s:]+:[^/\s]+@/i;
const NOT_SEARCHED = ["node_modules", ".git", ".venv", "target", "__pycache__"];
const MAX_FOLDERS = 20_000;

/** Their real paths. The nearest folders are searched first. */
export function findCredentials(root: string): { path: string; isFolder: boolean }[] {
  const found = [join(root, ".git/config")].filter(hasSecret);
  const inside = [root];
  const look = (folder: string, { enters }: { enters: boolean }): void => {
    for (const entry of canAccess(folder, constants.R_OK | constants.X_OK)
      ? readdirSync(folder, { withFileTypes: true })
      : []) {
      const path = join(folder, entry.name);
      // A virtual environment of Python may be called `.env`.
      const isVenv = entry.isDirectory() && entry.name.startsWith(".env");
      if ((ALWAYS.test(entry.name) && !isVenv) || (SOMETIMES.test(entry.name) && hasSecret(path))) found.push(path);
      else if (enters && entry.isDirectory() && !isVenv && !NOT_SEARCHED.includes(entry.name)) inside.push(path);
    }
  };
  for (let index = 0; index < Math.min(inside.length, MAX_FOLDERS); index++) look(inside[index]!, { enters: true });
  for (let folder = root; folder !== dirname(folder); folder = dirname(folder))
    look(dirname(folder), { enters: false });
  const real = new Set(found.filter((path) => canAccess(path, constants.F_OK)).map((path) => realpathSync(path)));
  return Array.from(real, (path) => ({ path, isFolder: statSync(path).isDirectory() }));
}

function hasSecret(path: string): boolean {
  return canAccess(path, constants.R_OK) && statSync(path).isFile() && HAS_SECRET.test(readFileSync(path, "latin1"));
}
