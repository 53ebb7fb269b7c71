import {
  Composer,
  type CST,
  type Document,
  isMap,
  isPair,
  isScalar,
  isSeq,
  isNode,
  Lexer,
  LineCounter,
  type Node,
  Parser,
  type Scalar,
  visit,
} from "yaml";
import { errorMessage } from "../core/internal.ts";
import { excerpt, quoteLongIntegers, tryParseJson } from "../util/index.ts";
import { badCase, MAX_DEPTH, nestedTooDeep, type WrittenCase, yesOrNo } from "./case-file.ts";

const MAX_ALIASES = 10_000;
/** The core schema has no dates and takes `no` for text. Keys are checked here, as the parser compares every pair. */
const OPTIONS = { schema: "core", merge: true, resolveKnownTags: false, uniqueKeys: false } as const;
const TEXT_FIELDS = ["id", "input", "user", "turns", "answers"];

type PlaceAt = (offset: number | undefined) => string;

/** Reads a list of cases, or one under `cases:`. A file may have several documents, and a document may be one case. */
export function* readYamlCases(text: string, file: string): Generator<WrittenCase> {
  const lines = new LineCounter();
  lines.addNewLine(0);
  const placeAt: PlaceAt = (offset = 0) => `${file}, line ${lines.linePos(offset).line}`;
  // Word processors and chat programs turn indentation into no-break spaces.
  const clean = text.replace(/^[ \u00A0]+(-\u00A0)?|^-\u00A0|(?<=^[ \u00A0-]{0,200}\w{1,200}:)\u00A0/gm, (run) =>
    run.replaceAll("\u00A0", " "),
  );
  for (const document of new Composer(OPTIONS).compose(tokensOf(clean, new Parser(lines.addNewLine), placeAt))) {
    const [error] = document.errors;
    if (error) {
      const advice = 'Check the indentation there, and put quotes round text that has ": " in it.';
      throw badCase(placeAt(error.pos[0]), `is not valid YAML: ${error.message}. ${advice}`, error);
    }
    yield* casesOf(document, placeAt);
  }
}

function* tokensOf(text: string, parser: Parser, placeAt: PlaceAt): Generator<CST.Token> {
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // The stack also holds the document, `cases:`, the list and a scalar.
    if (parser.stack.length > MAX_DEPTH + 4) throw nestedTooDeep(placeAt(parser.offset));
  }
  yield* parser.end();
}

function casesOf(document: Document.Parsed, placeAt: PlaceAt): WrittenCase[] {
  const { contents } = document;
  if (contents === null || (isScalar(contents) && contents.value === null)) return [];
  const isOneCase = isMap(contents) && contents.has("input");
  // A config of promptfoo has its cases under `tests:`, or names their file there.
  const isSuite = isMap(contents) && !isOneCase && contents.has("tests");
  const list = isMap(contents) ? contents.get(isSuite ? "tests" : "cases", true) : contents;
  const nodes: readonly unknown[] | undefined = isOneCase
    ? [contents]
    : isSeq(list)
      ? list.items
      : isSuite
        ? [list]
        : undefined;
  const start = placeAt(contents.range[0]);
  if (!nodes)
    throw badCase(start, 'must begin a list of cases, or have one under "cases:". Begin each with "- input:".');

  readAsWritten(document, new Set(nodes), placeAt);
  let value;
  try {
    value = document.toJS({ maxAliasCount: MAX_ALIASES });
  } catch (cause) {
    throw badCase(start, `begins YAML that cannot be read: ${errorMessage(cause)}. Check its aliases.`, cause);
  }
  const values: unknown[] = isOneCase ? [value] : isMap(contents) ? [value[isSuite ? "tests" : "cases"]].flat() : value;
  return nodes.map((node, index) => ({
    place: placeAt(isNode(node) ? node.range?.[0] : 0),
    value: values[index],
    suite: isSuite ? value : undefined,
  }));
}

/** Undoes or refuses what YAML would silently make of the text that a person wrote. */
function readAsWritten(document: Document, cases: ReadonlySet<unknown>, placeAt: PlaceAt): void {
  const refuse = (node: Node, fault: string): Error => badCase(placeAt(node.range?.[0]), fault);
  const anchors = new Set<string | undefined>();
  let aliases = 0;
  visit(document, {
    Alias(_, node) {
      if (++aliases > MAX_ALIASES) throw refuse(node, `takes the file past ${MAX_ALIASES} aliases. Split the file.`);
      if (!anchors.has(node.source))
        throw refuse(node, 'has an alias with no anchor. Put quotes round text that begins with "*".');
    },
    Seq: (_, node) => void anchors.add(node.anchor),
    Map(_, node) {
      anchors.add(node.anchor);
      const names = new Set<unknown>();
      for (const { key } of node.items) {
        if (!isScalar(key))
          throw refuse(node, 'has a key that is not text. Put quotes round text that begins with "{".');
        if (names.has(key.source)) throw refuse(key, `has "${key.source}" a second time. Begin each case with "- ".`);
        names.add(key.source);
      }
    },
    Scalar(role, node, path) {
      anchors.add(node.anchor);
      if (node.tag?.startsWith("!"))
        throw refuse(node, 'has an unknown tag. Put quotes round text that begins with "!".');
      if (node.type === "PLAIN" && /^[^\s#]/.test(node.comment ?? "")) {
        const lost = `#${excerpt(node.comment ?? "", 40)}`;
        throw refuse(node, `would lose "${lost}" as a comment. Put quotes round the text, or a space after the "#".`);
      }
      if (node.tag || (typeof node.value !== "number" && node.type !== "PLAIN")) return;
      const inCase = path.slice(path.findIndex((each) => cases.has(each)));
      const keys = inCase.filter(isPair).map(({ key }) => String(key));
      const isInList = typeof role === "number";
      const type = inCase.findLast(isMap)?.get("type");
      const isCompared = keys.at(-1) === "value" && typeof type === "string" && !/(cost|latency)$/.test(type);
      if (role !== "key") node.value = valueOf(node, keys, { isInList, isCompared });
      else if (typeof node.value === "number") node.value = node.source;
    },
  });
}

/** `keys` lead from the case to the scalar. `isCompared` says that it is the value of a check. */
function valueOf(
  { value, source = "" }: Scalar,
  keys: readonly string[],
  { isInList, isCompared }: { isInList: boolean; isCompared: boolean },
): unknown {
  const [field = ""] = keys;
  if (value === null) return value;
  if (field === "approve") return yesOrNo(source) ?? value;
  const isWholeField = keys.length === 1 && (!isInList || field === "turns" || field === "answers");
  const isText = isWholeField ? TEXT_FIELDS.includes(field) : field === "history" && keys.at(-1) === "content";
  if (isText) return source;
  if (typeof value !== "number") return value;
  if (isWholeField || isCompared || keys.join() === "expected") return String(value) === source ? value : source;
  const isJsonNumber = Number.isFinite(value) && tryParseJson(quoteLongIntegers(source)) === value;
  return isJsonNumber ? value : source;
}
