/** The files of a user's project, as `agentlite init` checks and writes them. */

import { cpSync, existsSync, lstatSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { ConfigError } from "../index.ts";
import { isRecord, tryParseJson } from "../util/index.ts";

export const INSTALLED = fileURLToPath(new URL("../..", import.meta.url));
const DEPENDENCY_SECTIONS = ["dependencies", "devDependencies", "optionalDependencies"] as const;
/** What running an example leaves in its folder. */
const NOT_COPIED = ["node_modules", ".next", ".agentlite", ".env.local"];
export const ELSEWHERE = "name a new folder: agentlite init my-agent";

export type Section = Readonly<Record<string, string>>;

/** The fields of a package.json that matter here. The others are passed on as they are. */
export interface Manifest {
  readonly type?: string;
  readonly files?: readonly string[];
  readonly scripts?: Section;
  readonly dependencies?: Section;
  readonly devDependencies?: Section;
  readonly optionalDependencies?: Section;
}

export function refusal(why: string): ConfigError {
  return new ConfigError("invalid_option", `Nothing was written. ${why}`);
}

/** A link to nowhere counts, as writing to it would make a file somewhere else. */
export function isTaken(path: string): boolean {
  return existsSync(dirname(path)) && lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

/** The path must be a folder, or a place where one can be made. */
export function checkIsFolder(path: string): void {
  if (!existsSync(path)) checkIsFolder(dirname(path));
  else if (!statSync(path).isDirectory()) throw refusal(`${path} is not a folder. Move it away, or ${ELSEWHERE}`);
  if (!existsSync(path) && isTaken(path)) throw refusal(`${path} is a broken link. Remove it, or ${ELSEWHERE}`);
}

export function checkAreFree(folder: string, names: readonly string[], next: string): void {
  const paths = names.map((name) => join(folder, name));
  for (const path of paths) checkIsFolder(dirname(path));
  const taken = paths.filter(isTaken);
  if (taken.length > 0) throw refusal(`These would be overwritten: ${taken.join(", ")}. ${next}`);
}

export function readManifest(path: string): Manifest {
  const isFile = statSync(path, { throwIfNoEntry: false })?.isFile();
  // npm allows a byte order mark, which `trim` removes.
  const value = isFile ? tryParseJson(readFileSync(path, "utf8").trim()) : undefined;
  const sections = ["scripts", ...DEPENDENCY_SECTIONS];
  if (isRecord(value) && sections.every((name) => isRecord(value[name] ?? {}))) return value;
  throw refusal(`${path} is not a valid package.json. Mend it, or ${ELSEWHERE}`);
}

/** Keeps the indentation of a file that is there. */
export function writeManifest(path: string, manifest: Manifest): void {
  const before = existsSync(path) ? readFileSync(path, "utf8") : "";
  const indent = /^[ \t]+(?=")/m.exec(before)?.[0] ?? "  ";
  writeFileSync(path, `${JSON.stringify(manifest, null, indent)}\n`);
}

export function dependsOn(manifest: Manifest, name: string): boolean {
  return DEPENDENCY_SECTIONS.some((section) => manifest[section]?.[name] !== undefined);
}

/**
 * A dependency on the installed folder itself does not work: npm runs the `prepare` script of a linked folder, and an
 * installation has no sources to build. So the project gets a copy that has no scripts.
 */
export function copyInstallation(target: string): void {
  const manifest = readManifest(join(INSTALLED, "package.json"));
  for (const name of ["LICENSE", ...(manifest.files ?? [])]) {
    const source = join(INSTALLED, name);
    const filter = (path: string): boolean => !NOT_COPIED.includes(basename(path));
    if (existsSync(source)) cpSync(source, join(target, name), { recursive: true, filter });
  }
  writeManifest(join(target, "package.json"), { ...manifest, scripts: undefined, devDependencies: undefined });
}
