/** Turns text into the terms by which it is found. What is stored depends on this, so a change here needs a migration. */
import { stemmer } from "stemmer";
import { eng as STOP_WORDS } from "stopword";
import { LENGTHS } from "../runs/internal.ts";

/** The scripts that are written without spaces, and Korean, which joins its particles to the word. */
const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const WORDS = new RegExp(
  String.raw`((?:(?=[\p{L}\p{M}])[${UNSPACED}])+)|(?:(?![${UNSPACED}])[\p{L}\p{N}\p{M}])+`,
  "gu",
);
const ACCENTS = /[\u0300-\u036f]/g;
const LONGEST_WORD = 64;
const MOST_QUERY_WORDS = 64;
const IS_STOP_WORD = new Set(STOP_WORDS);

/** A word that a passage has this often gets a further term, so that an index of sets can tell how often. */
export const REPEATS = [1, 2, 4] as const;

export function repeatedTerm(word: string, times: number): string {
  return times === 1 ? word : `${word} ${times}`;
}

export function termsOf(text: string): { terms: string[]; length: number } {
  const words = wordsOf(text).map(stem);
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  const terms = [...counts].flatMap(([word, count]) =>
    REPEATS.filter((times) => times <= count).map((times) => repeatedTerm(word, times)),
  );
  return { terms, length: Math.min(words.length, LENGTHS - 1) };
}

/** Words such as "the" count only in a query that has no others. Of a long query, the end counts. */
export function queryWordsOf(query: string): string[] {
  const words = wordsOf(query);
  const telling = words.filter((word) => !IS_STOP_WORD.has(word));
  return [...new Set((telling.length > 0 ? telling : words).map(stem))].slice(-MOST_QUERY_WORDS);
}

function wordsOf(text: string): string[] {
  const plain = text.normalize("NFKD").replace(ACCENTS, "").normalize("NFC").toLowerCase().replaceAll("ß", "ss");
  return [...plain.matchAll(WORDS)].flatMap(([word, unspaced]) =>
    unspaced ? piecesOf(unspaced) : word.slice(0, LONGEST_WORD),
  );
}

/** Each character and each pair. Unlike a dictionary's words, these are the same in every version of Node. */
function piecesOf(run: string): string[] {
  const characters = Array.from(run);
  return characters.flatMap((character, index) => {
    const pair = index > 0 ? [characters[index - 1] + character] : [];
    // One letter of an alphabet or a syllabary says next to nothing.
    return characters.length === 1 || /\p{sc=Han}|\p{sc=Hangul}/u.test(character) ? [...pair, character] : pair;
  });
}

function stem(word: string): string {
  return /^[a-z]+$/.test(word) ? stemmer(word) : word;
}
