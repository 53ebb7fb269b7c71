/** Cuts files into pieces that can be shown or edited alone, and ranks them by how likely they hold the fault. */
import { commentStart, outermost, type Range } from "./definitions.ts";
import type { Place } from "./failing-tests.ts";
import type { Project } from "./project.ts";
import type { Reached } from "./reach.ts";

const MAX_FUNCTION_LINES = 50;
const MAX_COMMENT_LINES = 20;
const PART_LINES = 25;
/** Reach, shared words and a line in the trace are each worth up to 1. */
const LEAST_SCORE = 0.2;

/** A whole definition with its comment, a part of a long one, or lines outside any. */
export interface Piece extends Range {
  readonly path: string;
  readonly definition: Reached | undefined;
  readonly isWhole: boolean;
}

/** Every line of the file is in one piece, but for blank ones. */
export function cutIntoPieces(project: Project, path: string, definitions: readonly Reached[]): Piece[] {
  const lines = project.lines(path);
  const parts = ({ start, end }: Range, definition: Reached | undefined): Piece[] => {
    if (!lines.slice(start, end).some((line) => line.trim())) return [];
    const count = Math.ceil((end - start) / PART_LINES);
    const edge = (index: number): number => start + Math.round((index * (end - start)) / count);
    return Array.from({ length: count }, (_, i) => ({
      path,
      start: edge(i),
      end: edge(i + 1),
      definition,
      isWhole: false,
    }));
  };
  const cut = (range: Range, around: Reached | undefined): Piece[] => {
    const inside = definitions.filter(({ start, end }) => start > (around?.start ?? -1) && end <= range.end);
    const pieces: Piece[] = [];
    let at = range.start;
    for (const definition of outermost(inside)) {
      const start = Math.max(at, commentStart(lines, definition.start), definition.start - MAX_COMMENT_LINES);
      const own = { start, end: definition.end };
      const isWhole = own.end - definition.start <= MAX_FUNCTION_LINES;
      pieces.push(...parts({ start: at, end: own.start }, around));
      pieces.push(...(isWhole ? [{ ...own, path, definition, isWhole }] : cut(own, definition)));
      at = own.end;
    }
    return [...pieces, ...parts({ start: at, end: range.end }, around)];
  };
  return cut({ start: 0, end: lines.length }, undefined);
}

/**
 * The likeliest first, and without those that little points to. A piece gains from being reached, from a line in the
 * trace, and from words that it shares with the failure and with few other pieces.
 */
export function rankPieces(
  project: Project,
  pieces: readonly Piece[],
  { failure, places }: { failure: string; places: readonly Place[] },
): Piece[] {
  const sought = wordsIn(failure);
  const shared = pieces.map(({ path, start, end }) =>
    [...wordsIn(project.lines(path).slice(start, end).join("\n"))].filter((word) => sought.has(word)),
  );
  const counts = new Map<string, number>();
  for (const word of shared.flat()) counts.set(word, (counts.get(word) ?? 0) + 1);
  const rarity = (word: string): number => Math.log(1 + pieces.length / counts.get(word)!) ** 2;
  const likeness = asShares(shared.map((words) => words.reduce((sum, word) => sum + rarity(word), 0)));
  const reach = asShares(pieces.map(({ definition }) => definition?.score ?? 0));
  const isTraced = ({ path, start, end }: Piece): boolean =>
    places.some(({ path: traced, line = 0 }) => traced === path && line > start && line <= end);
  return pieces
    .map((piece, i) => ({ piece, score: reach[i]! + likeness[i]! * (reach[i] ? 1 : 0.3) + Number(isTraced(piece)) }))
    .filter(({ score }) => score >= LEAST_SCORE)
    .sort((a, b) => b.score - a.score)
    .map(({ piece }) => piece);
}

function asShares(values: readonly number[]): number[] {
  const largest = values.reduce((a, b) => Math.max(a, b), 0);
  return values.map((value) => (largest > 0 ? value / largest : 0));
}

/** `parseArrays` and `parse_array` have the same two. */
function wordsIn(text: string): Set<string> {
  const words = text.match(/[A-Z]?[a-z]{3,}|[A-Z]{3,}/g) ?? [];
  return new Set(words.map((word) => word.toLowerCase().replace(/(?<=...)(s|ed|ing)$/, "")));
}
