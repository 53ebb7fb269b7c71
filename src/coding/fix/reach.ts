/** How surely the failing tests reach each definition, judged by names: those that they use, and those that these use in turn. */
import { type Definition, findDefinitions, MAIN_EXPORT } from "./definitions.ts";
import { isInTestItem, type Place } from "./failing-tests.ts";
import type { Project } from "./project.ts";

const IN_TRACE = 10;
/** That of a file's one exported function, when a failing test imports the file. */
const IMPORTED = 6;
/** The share of a definition's score that passes to what it uses or holds. */
const PASSED_ON = 0.7;
const MAX_CALL_DEPTH = 5;

export interface Reached extends Definition {
  readonly path: string;
  /** From the failure itself. */
  readonly direct: number;
  /** With what is passed on from its callers. */
  score: number;
}

export interface Clues {
  readonly places: readonly Place[];
  /** By identifier. */
  readonly weights: ReadonlyMap<string, number>;
  /** The files that the failing tests import. */
  readonly imported: readonly string[];
}

/** Each identifier's weight is the sum of those of the texts that hold it. */
export function weighWords(texts: readonly (readonly [string, number])[]): Map<string, number> {
  const weights = new Map<string, number>();
  for (const [text, weight] of texts)
    for (const word of identifiersIn(text)) weights.set(word, (weights.get(word) ?? 0) + weight);
  return weights;
}

function identifiersIn(text: string): Set<string> {
  return new Set(text.match(/[A-Za-z_$][\w$]*/g));
}

/** A file's definitions in order, each with what the failure itself says for it. */
export function scoreDefinitions(project: Project, path: string, { places, weights, imported }: Clues): Reached[] {
  const lines = project.lines(path);
  const traced = places.filter((place) => place.path === path).map(({ line = 0 }) => line - 1);
  return findDefinitions(lines, path)
    .filter(({ start }) => !isInTestItem(project, { path, line: start + 1 }))
    .map((each) => {
      const isInTrace = traced.some((line) => line >= each.start && line < each.end);
      const isImported = imported.includes(path) && MAIN_EXPORT.test(lines[each.start]!);
      const direct = Math.max(weights.get(each.name) ?? 0, isImported ? IMPORTED : 0) + (isInTrace ? IN_TRACE : 0);
      return { ...each, path, direct, score: direct };
    });
}

/** Raises the scores of what the reached definitions use or hold. A name that many definitions have counts for less. */
export function followCalls(project: Project, definitions: readonly Reached[]): void {
  const byName = new Map<string, Reached[]>();
  for (const each of definitions) {
    if (!byName.has(each.name)) byName.set(each.name, []);
    byName.get(each.name)!.push(each);
  }
  let callers = new Set(definitions.filter(({ score }) => score > 0));
  for (let depth = 0; depth < MAX_CALL_DEPTH; depth++) {
    const raised = new Set<Reached>();
    for (const caller of callers) {
      const code = project.lines(caller.path).slice(caller.start, caller.end).join("\n");
      for (const name of identifiersIn(code)) {
        const namesakes = byName.get(name) ?? [];
        for (const callee of namesakes) {
          const isHeld = callee.path === caller.path && callee.start > caller.start && callee.end <= caller.end;
          const score = (caller.score * PASSED_ON) / (isHeld ? 1 : Math.sqrt(namesakes.length));
          if (score <= callee.score) continue;
          callee.score = score;
          raised.add(callee);
        }
      }
    }
    callers = raised;
  }
}
