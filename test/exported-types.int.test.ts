import { readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { parseAst } from "rolldown/parseAst";
import { expect, test } from "vitest";
import { root } from "./support/basics.ts";

interface Declared {
  readonly file: string;
  readonly name: string;
  readonly nodes: any[];
}

/** These only compute a type from exported ones, so a program has no need to name them. */
const HELPERS = [
  "Arguments",
  "DepsOf",
  "Ending",
  "LastArgument",
  "MaybePromise",
  "NoticingDates",
  "Options",
  "Paused",
  "Programs",
  "Stopped",
  "WithDeps",
  "WithoutOwner",
];
/** These files spell out a format. Its parts are named by indexing the whole, as in `ConfigData["forges"]`. */
const FORMATS = /dist\/(config\/types|mcp\/auth-provider|mcp\/elicitation)\.d\.ts$/;

const modules = new Map<string, any[]>();
const declarationFile = (path: string): string => path.replace(/\.[jt]s$/, ".d.ts");
const labelOf = ({ file, name }: Declared): string => `${name} in ${relative(root, file)}`;

function statementsOf(file: string): any[] {
  if (!modules.has(file)) modules.set(file, parseAst(readFileSync(file, "utf8"), { lang: "dts" }).body);
  return modules.get(file)!;
}

const namesOf = (node: any): string[] => (node.declarations ?? [node]).flatMap(({ id }) => id?.name ?? []);

/** Follows imports to where a name is declared. Globals, type parameters and other packages give nothing. */
function find(file: string, name: string): Declared[] {
  const statements = statementsOf(file);
  const nodes = statements.map((each) => each.declaration ?? each).filter((each) => namesOf(each).includes(name));
  if (nodes.length > 0) return [{ file, name, nodes }];
  for (const { source, specifiers = [] } of statements) {
    const specifier = specifiers.find((each) => (each.exported ?? each.local).name === name);
    if (specifier && source?.value.startsWith(".")) return findIn(file, source, specifier.imported ?? specifier.local);
  }
  return [];
}

function findIn(file: string, source: any, { name }: any): Declared[] {
  return find(declarationFile(join(dirname(file), source.value)), name);
}

function exportsOf(file: string): Declared[] {
  return statementsOf(file)
    .filter(({ type }) => type === "ExportNamedDeclaration")
    .flatMap((each) => (each.declaration ? namesOf(each.declaration) : each.specifiers.map((s) => s.exported.name)))
    .flatMap((name) => find(file, name));
}

/** The types that a declaration names. A base type is not named by a signature, but its members are. */
function typesIn(file: string, node: any): Declared[] {
  if (typeof node !== "object" || node === null) return [];
  const inner = Object.values(node).flatMap((child) => typesIn(file, child));
  if (node.type === "TSTypeReference") return [...find(file, node.typeName.name ?? ""), ...inner];
  if (node.type === "TSImportType" && node.qualifier && node.source.value.startsWith(".")) {
    return [...findIn(file, node.source, node.qualifier), ...inner];
  }
  const base = node.type === "TSInterfaceHeritage" ? node.expression : node.superClass;
  const inherited = base ? find(file, base.name).flatMap((each) => typesIn(each.file, each.nodes)) : [];
  return [...inherited, ...inner];
}

test("every type in a public signature is exported from an entry point", () => {
  const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const entries = Object.values<string>(exports).filter((path) => path.endsWith(".js"));
  const exported = entries.flatMap((path) => exportsOf(declarationFile(join(root, path))));
  const known = new Set(exported.map(labelOf));
  expect(known).toContain("Agent in dist/agent/agent.d.ts");

  const missing: string[] = [];
  for (const user of exported) {
    for (const type of typesIn(user.file, user.nodes)) {
      if (known.has(labelOf(type)) || HELPERS.includes(type.name)) continue;
      if (type.file === user.file && FORMATS.test(type.file)) continue;
      known.add(labelOf(type));
      missing.push(`${labelOf(type)}, which ${user.name} uses`);
      exported.push(type);
    }
  }
  expect(missing).toEqual([]);
});
