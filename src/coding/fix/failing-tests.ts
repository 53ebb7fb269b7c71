/** Where an error points: the places that it names, and the tests that fail. */
import { indentOf } from "../../workspace/internal.ts";
import { endOf, type Range } from "./definitions.ts";
import { CODE, type Project } from "./project.ts";
import { isTest } from "./protection.ts";

/** `path:12`, Python's `"path", line 12`, and tsc's `path(12,3)`. */
const PLACE =
  /(?:file:\/\/|(?<=File ")(?=[^"]*")|(?<![\w./@%-]))((?<=File ")[^"]+|[\w./@%+~-]+\.\w{1,6})(?:(?::|", line |\()(\d+))?/g;
const TEST_HEAD =
  /^\s*(?:(?:async )?def test|func Test|(?:pub )?(?:async )?fn |.*\bvoid \w+\(|(?:[\w$]+\.)*(?:test|it)(?:\.\w+)?\()/;
const MAX_TEST_LINES = 80;
const MAX_TESTS = 4;

export interface Place {
  readonly path: string;
  readonly line: number | undefined;
}

export interface FailingTests {
  /** The files that hold them. */
  readonly paths: readonly string[];
  /** The lines of each failing test, or of a long one those that lead to its failure. */
  readonly ranges: readonly (Range & { readonly path: string })[];
  /** The statements that failed, the first first. */
  readonly statements: readonly string[];
}

export function failingTests(
  project: Project,
  { error, places, checks }: { error: string; places: readonly Place[]; checks: readonly string[] },
): FailingTests {
  const isCheck = (path: string): boolean => isTest(path) || checks.includes(path);
  const traced = places.filter((place) => place.line && (isCheck(place.path) || isInTestItem(project, place)));
  const named = [...new Set([...places.map(({ path }) => path), ...checks].filter(isCheck))];
  const all = project.paths.filter((path) => isTest(path) && CODE.test(path));
  const failing = traced.length > 0 ? traced : byTitle(project, named.length > 0 ? named : all, error);
  const paths = [...new Set([...failing.map(({ path }) => path).filter(isCheck), ...named])];

  const statements = [...new Set(traced.slice(0, 6).map((place) => statementAt(project, place)))];
  // The other frames are only the calls that led to an assertion.
  const assertions = statements.filter((statement) => /assert|expect/i.test(statement));
  const distinct = new Map(failing.map((place) => [`${place.path}:${place.line}`, place]));
  return {
    paths: paths.length > 0 ? paths : all.slice(0, 3),
    ranges: [...distinct.values()].slice(0, MAX_TESTS).flatMap((place) => testAround(project, place)),
    statements: (assertions.length > 0 ? assertions : statements).slice(0, 3),
  };
}

/** For an error without a trace, such as a test's timeout. */
function byTitle(project: Project, paths: readonly string[], error: string): Place[] {
  return paths.slice(0, 300).flatMap((path) =>
    project.lines(path).flatMap((line, index) => {
      const title = TEST_HEAD.test(line) && /(?<=["'`])[^"'`]{6,}|\b[Tt]est\w{3,}/.exec(line)?.[0];
      return title && error.includes(title) ? [{ path, line: index + 1 }] : [];
    }),
  );
}

function testAround(project: Project, { path, line = 1 }: Place): FailingTests["ranges"] {
  const lines = project.lines(path);
  const depth = indentOf(lines[line - 1] ?? "").length;
  const start = lines.slice(0, line).findLastIndex((each) => indentOf(each).length <= depth && TEST_HEAD.test(each));
  const end = start === -1 ? 0 : endOf(lines, start, path);
  if (end < line) return [{ path, start: Math.max(0, line - 10), end: line + 10 }];
  if (end - start <= MAX_TEST_LINES) return [{ path, start, end }];
  return [
    { path, start, end: start + 1 },
    { path, start: Math.max(start, line - 12), end: Math.min(end, line + 7) },
  ];
}

export function placesIn(project: Project, error: string): Place[] {
  const known = new Map<string, string | undefined>();
  return [...error.matchAll(PLACE)].slice(0, 500).flatMap(({ 1: name = "", 2: line, index }) => {
    if (!line && !CODE.test(name)) return [];
    if (!known.has(name)) known.set(name, project.named(name.replaceAll("%20", " ")));
    // `go test` gives a file's bare name, and its package further down.
    const goPackage = /^[^/]+\.go$/.test(name) && /^FAIL\s+?(\S+)\s+[\d.]+s/m.exec(error.slice(index))?.[1];
    const inPackage = goPackage && project.goPackage(goPackage).find((each) => `/${each}`.endsWith(`/${name}`));
    const path = inPackage || known.get(name);
    return path ? [{ path, line: line ? Number(line) : undefined }] : [];
  });
}

export function isInTestItem(project: Project, { path, line = 0 }: Place): boolean {
  return project.testItems(path).some(({ start, end }) => line > start && line <= end);
}

/** The line, and those after it until its brackets close. */
function statementAt(project: Project, { path, line = 1 }: Place): string {
  let statement = "";
  for (const each of project.lines(path).slice(line - 1, line + 30)) {
    statement += (statement ? " " : "") + each.trim();
    if (statement.split("(").length <= statement.split(")").length) break;
  }
  return statement.slice(0, 2000);
}
