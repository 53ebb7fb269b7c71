import { clipMiddle } from "../../util/index.ts";

const MAX_DIFF_CHARS = 400_000;
const GENERATED =
  /(\/(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum|[\w.-]+\.lockb?)|\.(min\.(js|css)|(js|css)\.map|pb\.go)|_pb2\.py)"?$/;
const SAYS_GENERATED = /^[ +].{0,20}(@generated|Code generated .* DO NOT EDIT)/m;
/** A short change to a lock file is worth reading, as it may point a package at another source. */
const MAX_GENERATED_CHARS = 2000;

/** A diff for a model or a person. Of a generated file with a long change it has only the name. */
export function shownDiff(diff: string): string {
  const shown = diff.split(/^(?=diff --git )/m).map((part) => {
    const heading = part.slice(0, part.indexOf("\n"));
    const isGenerated = GENERATED.test(heading) || SAYS_GENERATED.test(part.slice(0, 1000));
    return isGenerated && part.length > MAX_GENERATED_CHARS
      ? `${heading}\nA generated file has changed, and is not shown.\n`
      : part;
  });
  return clipMiddle(shown.join(""), MAX_DIFF_CHARS);
}
