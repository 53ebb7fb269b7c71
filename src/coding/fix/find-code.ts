import { codeOf, type Excerpt, showExcerpts, wholeFile } from "./excerpts.ts";
import { type FailingTests, failingTests, placesIn } from "./failing-tests.ts";
import { cutIntoPieces, type Piece, rankPieces } from "./pieces.ts";
import { CODE, type Project } from "./project.ts";
import { isRunnerConfig, isTest } from "./protection.ts";
import { type Clues, followCalls, type Reached, scoreDefinitions, weighWords } from "./reach.ts";
import type { Findings, Suspect } from "./state.ts";

const MAX_SEARCHED = 3000;
const MAX_FILES = 40;
const MAX_IMPORT_DEPTH = 4;
/** A file of this size is easier to read whole than in pieces. */
const TEST_HEADING_CHARS = 300;
const SMALL_FILE_CHARS = 3000;
/** Nothing that a test runs lives there, so a name in common is chance. */
const ASIDE = /(^|\/)(bench|benchmarks?|examples?|docs?|scripts?|tools|vendor|dist)(\/|\.\w+$)|\.min\.js$/;

export interface Search {
  readonly error: string;
  /** Files that the command names, and that only check. */
  readonly checks: readonly string[];
  readonly maxChars: number;
}

/** A source file with its definitions. */
interface Candidate {
  readonly path: string;
  readonly definitions: readonly Reached[];
}

/** The code that a failure is likely about: what its stack traces name, and what the failing tests import and call. */
export function findCode(project: Project, { error, checks, maxChars }: Search): Findings & { codeContext: string } {
  const places = placesIn(project, error);
  const tests = failingTests(project, { error, places, checks });
  const failingCode = tests.ranges.map((range) => codeOf(project, range)).join("\n");
  const failingLines = tests.statements.join("\n");
  const weights = weighWords([
    [failingCode || tests.paths.map((path) => project.text(path)).join("\n"), 2],
    [error, 2],
    [failingLines, 4],
    [tests.statements[0] ?? "", 6],
  ]);
  const clues = { places, weights, imported: tests.paths.flatMap((path) => project.importsOf(path)) };
  const isSource = (path: string): boolean => !isTest(path) && !checks.includes(path) && !isRunnerConfig(path);
  const files = likeliestFiles(project, { tests, clues, isSource });
  followCalls(
    project,
    files.flatMap(({ definitions }) => definitions),
  );
  const pieces = files.flatMap(({ path, definitions }) => cutIntoPieces(project, path, definitions));
  const ranked = rankPieces(project, pieces, { failure: `${failingCode}\n${error}`, places });

  const isSmall = (path: string): boolean => project.text(path).length <= Math.min(SMALL_FILE_CHARS, maxChars / 2);
  const widened = (piece: Excerpt): Excerpt[] =>
    isSmall(piece.path) ? [wholeFile(project, piece.path), piece] : [piece];
  // The likeliest file is shown whole if it leaves room for others, and by its start if nothing in it stands out.
  const first = files.slice(0, 1).map(({ path }) => wholeFile(project, path));
  const excerpts = [
    ...first.filter(({ path }) => project.text(path).length <= maxChars / 2),
    ...ranked.flatMap(widened),
    ...files.slice(0, 3).flatMap(({ path }) => (isSmall(path) ? wholeFile(project, path) : [])),
    ...(ranked.length === 0 ? pieces.slice(0, 2) : []),
  ];
  const { text: codeContext, paths } = showExcerpts(project, excerpts, maxChars * 0.8);
  const isAllSmall = files.length > 0 && files.every(({ path }) => isSmall(path));
  const suspects = isAllSmall ? suspectsInSmallFile(project, files[0]!) : suspectsAmong(project, ranked);
  return { codeContext, paths, suspects, failingLines, tests: showTests(project, tests, maxChars * 0.2) };
}

/** Those in the trace, then those that the tests import. Only where that leads nowhere, any that defines a name in the failure. */
function likeliestFiles(
  project: Project,
  { tests, clues, isSource }: { tests: FailingTests; clues: Clues; isSource: (path: string) => boolean },
): Candidate[] {
  const traced = clues.places.map(({ path }) => path).filter(isSource);
  const depths = new Map([...tests.paths, ...traced].map((path) => [path, 0]));
  for (const [path, depth] of depths) {
    if (depth < MAX_IMPORT_DEPTH && depths.size < 300)
      for (const next of project.importsOf(path)) depths.set(next, depths.get(next) ?? depth + 1);
  }
  const rank = (paths: readonly string[]): (Candidate & { best: number })[] =>
    paths
      .map((path) => {
        const definitions = scoreDefinitions(project, path, clues);
        const best = definitions.reduce((most, { direct }) => Math.max(most, direct), 0);
        const depth = depths.get(path);
        const nearness = depth === undefined ? 0 : depth === 0 ? 100 : 30 / depth;
        return { path, definitions, best, score: nearness + best * 8 };
      })
      .sort((a, b) => b.score - a.score)
      .slice(0, MAX_FILES);

  const reached = rank([...depths.keys()].filter(isSource));
  if (traced.length > 0 || reached.some(({ best }) => best > 0)) return reached;
  const others = project.paths.filter((path) => CODE.test(path) && isSource(path) && !depths.has(path));
  const own = others.filter((path) => !ASIDE.test(path));
  const searched = rank((own.length > 0 ? own : others).slice(0, MAX_SEARCHED));
  const found = [...reached, ...searched.filter(({ best }) => best > 0)];
  return found.length > 0 ? found : searched;
}

function showTests(project: Project, { paths, ranges }: FailingTests, maxChars: number): string {
  const files = paths.slice(0, 2).map((path) => wholeFile(project, path));
  const short = files.filter(({ path }) => project.text(path).length <= SMALL_FILE_CHARS / 2);
  const starts = ranges.length > 0 ? [] : files.flatMap((file) => [file, { ...file, end: 40 }]);
  // The first failing test is shown whole, whatever room is left for the rest.
  const firstChars = ranges[0] ? codeOf(project, ranges[0]).length + TEST_HEADING_CHARS : 0;
  const wanted = firstChars > maxChars / 2 ? [...ranges, ...short] : [...short, ...ranges];
  return showExcerpts(project, [...wanted, ...starts], Math.max(maxChars, firstChars)).text;
}

/** The function that the failure points at most, and then those of its file that it calls. */
function suspectsInSmallFile(project: Project, { definitions }: Candidate): Suspect[] {
  const [first] = definitions
    .filter(({ direct }) => direct > 0)
    .sort((a, b) => b.direct - a.direct || b.start - a.start);
  if (!first) return [];
  const called = definitions.filter(
    (each) => (each.end <= first.start || each.start >= first.end) && codeOf(project, first).includes(`${each.name}(`),
  );
  return [first, ...called]
    .slice(0, 3)
    .filter(({ start, end }) => end - start > 1 && end - start <= 80)
    .map((each) => ({ path: each.path, name: each.name, code: codeOf(project, each) }));
}

function suspectsAmong(project: Project, ranked: readonly Piece[]): Suspect[] {
  return ranked
    .flatMap(({ definition, isWhole, ...part }): Suspect[] => {
      const range = isWhole && definition ? definition : part;
      if (!definition || range.end - range.start < 2) return [];
      const place = { line: range.start + 1, ...(!isWhole && { isPart: true }) };
      return [{ path: part.path, name: definition.name, code: codeOf(project, range), ...place }];
    })
    .slice(0, 3);
}
