import { dirname, join, posix, resolve } from "node:path";
import { list, record, text, tryParseJson } from "../../util/index.ts";
import { splitLines, toText, tryRead, type Workspace } from "../../workspace/internal.ts";
import type { Range } from "./definitions.ts";
import { testItems } from "./inline-tests.ts";

export const CODE = /\.([cm]?[jt]sx?|py|rs|go|java|kt|rb|php|cs|c|cc|cpp|h|hpp|swift|sh|vue|svelte)$/;
const BUILT = /(^|\/)(dist|build|out|lib|esm|cjs)\//;
const ENDINGS = ["", ".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".py", "/index.ts", "/index.js", "/__init__.py"];

/** A project's files, and the ways from a name in a trace or an import to the source that it means. */
export class Project {
  readonly paths: readonly string[];
  readonly #workspace: Workspace;
  readonly #cwd: string;
  readonly #listed: ReadonlySet<string>;
  readonly #texts = new Map<string, string>();
  readonly #lines = new Map<string, readonly string[]>();
  readonly #testItems = new Map<string, readonly Range[]>();
  #goMods: readonly string[] | undefined;

  constructor(workspace: Workspace, cwd: string) {
    this.#workspace = workspace;
    this.#cwd = cwd;
    this.paths = workspace.list();
    this.#listed = new Set(this.paths);
  }

  /** "" for a file that is missing, binary or off limits. */
  text(path: string): string {
    if (!this.#texts.has(path)) {
      const bytes = tryRead(this.#workspace, path);
      this.#texts.set(path, bytes && !bytes.includes(0) ? toText(bytes) : "");
    }
    return this.#texts.get(path)!;
  }

  lines(path: string): readonly string[] {
    if (!this.#lines.has(path)) this.#lines.set(path, splitLines(this.text(path)));
    return this.#lines.get(path)!;
  }

  /** The tests inside a Rust source file. */
  testItems(path: string): readonly Range[] {
    if (!this.#testItems.has(path)) this.#testItems.set(path, path.endsWith(".rs") ? testItems(this.lines(path)) : []);
    return this.#testItems.get(path)!;
  }

  /** The file that an error names: by its whole path, or, as Go and Java do, only by its end. */
  named(name: string): string | undefined {
    const found = [this.#cwd, this.#workspace.root].map((base) => this.#source(resolve(base, name))).find(Boolean);
    return found ?? (name.startsWith("/") ? undefined : this.paths.find((path) => path.endsWith(`/${name}`)));
  }

  /** The source of a file that a build makes. */
  builtFrom(path: string): string | undefined {
    return this.#listed.has(path) ? undefined : this.#source(path);
  }

  /** The files of a Go package of this project, with its tests. */
  goPackage(name: string): string[] {
    this.#goMods ??= this.paths.filter((path) => posix.basename(path) === "go.mod");
    const folders = this.#goMods.flatMap((path) => {
      const module = /^module\s+(\S+)/m.exec(this.text(path))?.[1];
      return module && `${name}/`.startsWith(`${module}/`)
        ? [posix.join(posix.dirname(path), name.slice(module.length))]
        : [];
    });
    if (folders.length === 0) return [];
    return this.paths.filter((path) => path.endsWith(".go") && folders.includes(posix.dirname(path)));
  }

  /** The project's own files that a file imports. */
  importsOf(path: string): string[] {
    const found = this.#imports(path, this.text(path));
    return [...new Set(found)].filter((each) => each !== undefined).filter((each) => each !== path);
  }

  #imports(path: string, code: string): (string | undefined)[] {
    const folder = posix.dirname(path);
    const all = (pattern: RegExp): string[] => [...code.matchAll(pattern)].map(([, name]) => name!);
    switch (posix.extname(path)) {
      case ".go":
        return [
          ...this.paths.filter((each) => posix.dirname(each) === folder),
          ...all(/^(?:import|\t)\s*(?:[\w.]+ )?"([^"\n]+)"\s*$/gm).flatMap((name) => this.goPackage(name)),
        ].filter((each) => /(?<!_test)\.go$/.test(each));
      case ".java": {
        // A class of the same package needs no import, and each is in a file of its name.
        const classes = new Set(all(/\b([A-Z]\w*)/g));
        return this.paths.filter((each) => each.endsWith(".java") && classes.has(posix.basename(each, ".java")));
      }
      case ".rs": {
        const source = posix.join(/^(.*\/)?(src|tests)\//.exec(path)?.[1] ?? "", "src/");
        const modules = new Set([...all(/\bmod (\w+);/g), ...all(/(\w+)::/g), ...all(/::(\w+)/g), "lib"]);
        return this.paths.filter(
          (each) => each.startsWith(source) && modules.has(/(\w+?)(\/mod)?\.rs$/.exec(each)?.[1] ?? ""),
        );
      }
      case ".py":
        return [...code.matchAll(/^\s*(?:from\s+([\w.]+)\s+)?import\s+\(?\s*([\w., *]+)/gm)].flatMap(
          ([, from, names]) => {
            const modules = names!
              .split(",")
              .map((name) => `${from ? from.replace(/(?<=\w)$/, ".") : ""}${name.trim().split(" ")[0]}`);
            return [...modules, ...(from ? [from] : [])].map((module) => this.#pythonModule(module, folder));
          },
        );
      default:
        return all(/(?:from|import|require)\s*\(?\s*["']([^"'\n]+)["']/g).map((name) => this.#jsModule(name, folder));
    }
  }

  #pythonModule(module: string, folder: string): string | undefined {
    const dots = /^\.*/.exec(module)![0].length;
    const tail = module.slice(dots).replaceAll(".", "/");
    const bases = dots
      ? [posix.join(folder, "../".repeat(dots - 1))]
      : [folder, this.#cwd, ".", "src", join(this.#cwd, "src")];
    return bases
      .map((base) => this.#module(resolve(this.#workspace.root, base, tail)))
      .find((path) => path?.endsWith(".py"));
  }

  #jsModule(name: string, folder: string): string | undefined {
    if (name.startsWith(".")) return this.#module(resolve(this.#workspace.root, folder, name));
    // A package of this repository, which `node_modules` only links to.
    const [, packageName, subpath = ""] = /^((?:@[^/]+\/)?[^/]+)(\/.*)?$/.exec(name) ?? [];
    const manifest = this.paths.find(
      (path) => posix.basename(path) === "package.json" && record(tryParseJson(this.text(path))).name === packageName,
    );
    if (!manifest) return undefined;
    const base = resolve(this.#workspace.root, posix.dirname(manifest));
    return this.#module(base + subpath) ?? this.#module(join(base, "src", subpath));
  }

  #module(full: string): string | undefined {
    const { main, exports } = record(tryParseJson(this.text(join(full, "package.json"))));
    const entry = /"(\.[^"]*(?<!\.d)\.[cm]?[jt]s)"/.exec(JSON.stringify(exports ?? ""))?.[1] ?? text(main);
    const bases = entry ? [join(full, entry), full] : [full];
    return bases
      .flatMap((base) => ENDINGS.map((ending) => base + ending))
      .map((each) => this.#source(each))
      .find(Boolean);
  }

  /** Follows links, and leads from a built file back to its source, by its source map or else by its name. */
  #source(full: string): string | undefined {
    let path: string;
    try {
      path = this.#workspace.locate(full);
    } catch {
      return undefined;
    }
    const mapped = list(record(tryParseJson(this.text(`${path}.map`))).sources).map((each) =>
      posix.join(dirname(path), text(each)),
    );
    const bases = BUILT.test(path) ? [path.replace(BUILT, "$1src/"), path] : [path];
    const guesses = bases.flatMap((base) => [base.replace(/\.([cm]?)js(x?)$/, ".$1ts$2"), base]);
    return [...mapped, ...guesses].find((each) => this.#listed.has(each));
  }
}
