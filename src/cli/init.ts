/** `agentlite init` writes the project in examples/starter. Every check comes before the first write. */
import { cpSync, existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { ConfigError } from "../index.ts";
import { isRecord, tryParseJson } from "../util/index.ts";
import { EXIT, type Io, printable } from "./io.ts";

const INSTALLED = fileURLToPath(new URL("../..", import.meta.url));
const STARTER = join(INSTALLED, "examples/starter");
const VENDORED = "vendor/agentlite";
const SOURCES = ["agent.test.ts", "agent.ts", "app.js", "model.ts", "orders.ts", "scripted-model.ts", "tsconfig.json"];
const DEPENDENCY_SECTIONS = ["dependencies", "devDependencies", "optionalDependencies"] as const;
const ELSEWHERE = "name a new folder: agentlite init my-agent";

type Section = Readonly<Record<string, string>>;

/** The fields of a package.json that matter here. The others are passed on as they are. */
interface Manifest {
  readonly type?: string;
  readonly files?: readonly string[];
  readonly scripts?: Section;
  readonly dependencies?: Section;
  readonly devDependencies?: Section;
  readonly optionalDependencies?: Section;
}

export function init(folder: string, io: Io): number {
  checkIsFolder(folder);
  const manifestPath = join(folder, "package.json");
  const own = isTaken(manifestPath) ? readManifest(manifestPath) : undefined;
  const needsCopy = !own || !dependsOn(own, "agentlite");
  const paths = needsCopy ? [...SOURCES, VENDORED] : SOURCES;
  checkAreFree(folder, paths);
  if (own && own.type !== "module") checkHasNoCode(folder);

  const starter = readManifest(join(STARTER, "package.json"));
  const wanted = { ...starter, dependencies: { ...starter.dependencies, agentlite: `file:${VENDORED}` } };
  const manifest = own ? merge(own, wanted) : wanted;
  const needsGitignore = !isTaken(join(folder, ".gitignore"));

  mkdirSync(folder, { recursive: true });
  for (const name of SOURCES) cpSync(join(STARTER, name), join(folder, name));
  // npm leaves a file named .gitignore out of a package, so the starter's has no dot.
  if (needsGitignore) cpSync(join(STARTER, "gitignore"), join(folder, ".gitignore"));
  if (needsCopy) copyInstallation(join(folder, VENDORED));
  writeManifest(manifestPath, manifest);

  const written = [...paths, ...(needsGitignore ? [".gitignore"] : []), ...(own ? [] : ["package.json"])];
  const lines = [`Wrote ${written.join(", ")}.`];
  if (own) lines.push(`Updated package.json${own.type === "module" ? "" : ', and set its "type" to "module"'}.`);
  if (needsCopy) lines.push(`The project depends on ${VENDORED}, a copy of this installation.`);
  const hasOurTestScript = manifest.scripts?.test === starter.scripts?.test;
  lines.push("", "Next:", ...nextCommands(folder, hasOurTestScript).map((command) => `  ${command}`));
  io.stdout.write(printable(`${lines.join("\n")}\n`));
  return EXIT.done;
}

function nextCommands(folder: string, hasOurTestScript: boolean): string[] {
  const quoted = /^[\w./-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", "'\\''")}'`;
  return [
    ...(resolve(folder) === process.cwd() ? [] : [`cd ${quoted}`]),
    "npm install",
    hasOurTestScript ? "npm test" : "npx tsx --test agent.test.ts",
    'npx agentlite run --module app.js "Where is order 18?"',
  ];
}

function refusal(why: string): ConfigError {
  return new ConfigError("invalid_option", `Nothing was written. ${why}`);
}

/** A link to nowhere counts, as writing to it would make a file somewhere else. */
function isTaken(path: string): boolean {
  return existsSync(dirname(path)) && lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

/** The path must be a folder, or a place where one can be made. */
function checkIsFolder(path: string): void {
  if (!existsSync(path)) checkIsFolder(dirname(path));
  else if (!statSync(path).isDirectory()) throw refusal(`${path} is not a folder. Move it away, or ${ELSEWHERE}`);
  if (!existsSync(path) && isTaken(path)) throw refusal(`${path} is a broken link. Remove it, or ${ELSEWHERE}`);
}

function checkAreFree(folder: string, names: readonly string[]): void {
  const paths = names.map((name) => join(folder, name));
  for (const path of paths) checkIsFolder(dirname(path));
  const taken = paths.filter(isTaken);
  if (taken.length > 0)
    throw refusal(`These would be overwritten: ${taken.join(", ")}. Move them away, or ${ELSEWHERE}`);
}

function checkHasNoCode(folder: string): void {
  const code = findCode(folder);
  if (code === undefined) return;
  const why = `The project needs "type": "module" in package.json, which could break ${code}.`;
  throw refusal(`${why} Set it yourself, or ${ELSEWHERE}`);
}

/** The first file whose meaning depends on the "type" of the folder's package. */
function findCode(folder: string): string | undefined {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) {
      if (/\.[jt]sx?$/.test(entry.name)) return path;
      continue;
    }
    const isApart = entry.name === "node_modules" || entry.name === ".git" || existsSync(join(path, "package.json"));
    const code = isApart ? undefined : findCode(path);
    if (code !== undefined) return code;
  }
  return undefined;
}

function readManifest(path: string): Manifest {
  const isFile = statSync(path, { throwIfNoEntry: false })?.isFile();
  // npm allows a byte order mark, which `trim` removes.
  const value = isFile ? tryParseJson(readFileSync(path, "utf8").trim()) : undefined;
  const sections = ["scripts", ...DEPENDENCY_SECTIONS];
  if (isRecord(value) && sections.every((name) => isRecord(value[name] ?? {}))) return value;
  throw refusal(`${path} is not a valid package.json. Mend it, or ${ELSEWHERE}`);
}

/** Keeps the indentation of a file that is there. */
function writeManifest(path: string, manifest: Manifest): void {
  const before = existsSync(path) ? readFileSync(path, "utf8") : "";
  const indent = /^[ \t]+(?=")/m.exec(before)?.[0] ?? "  ";
  writeFileSync(path, `${JSON.stringify(manifest, null, indent)}\n`);
}

function dependsOn(manifest: Manifest, name: string): boolean {
  return DEPENDENCY_SECTIONS.some((section) => manifest[section]?.[name] !== undefined);
}

/** The user's package, with what it lacks of the starter's. */
function merge(own: Manifest, starter: Manifest): Manifest {
  const missing = (section: Section = {}): Section =>
    Object.fromEntries(Object.entries(section).filter(([name]) => !dependsOn(own, name)));
  const isPlaceholder = ([name, script]: [string, string]): boolean =>
    name === "test" && script === 'echo "Error: no test specified" && exit 1';
  const ownScripts = Object.entries(own.scripts ?? {}).filter((entry) => !isPlaceholder(entry));
  return {
    ...own,
    type: "module",
    scripts: { ...starter.scripts, ...Object.fromEntries(ownScripts) },
    dependencies: { ...own.dependencies, ...missing(starter.dependencies) },
    devDependencies: { ...own.devDependencies, ...missing(starter.devDependencies) },
  };
}

/**
 * A dependency on the installed folder itself does not work: npm runs the `prepare` script of a linked folder, and an
 * installation has no sources to build. So the project gets a copy that has no scripts.
 */
function copyInstallation(target: string): void {
  const manifest = readManifest(join(INSTALLED, "package.json"));
  for (const name of ["LICENSE", ...(manifest.files ?? [])]) {
    const source = join(INSTALLED, name);
    const filter = (path: string): boolean => basename(path) !== "node_modules";
    if (existsSync(source)) cpSync(source, join(target, name), { recursive: true, filter });
  }
  writeManifest(join(target, "package.json"), { ...manifest, scripts: undefined, devDependencies: undefined });
}
