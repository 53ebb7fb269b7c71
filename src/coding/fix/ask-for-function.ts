/** How a small model is asked: for one function at a time, with the start of its reply written for it. */
import { Agent, type AssistantMessage, type Context, type ModelSettings } from "../../index.ts";
import { findDefinitions } from "./definitions.ts";
import { languageOf } from "./excerpts.ts";
import { editPrompt, mendPrompt, rewritePrompt } from "./prompts.ts";
import { type FixState, FRESH_TEMPERATURE, type Job, type Suspect } from "./state.ts";

const SEARCH = "<<<<<<< SEARCH\n";
const MAX_EDIT_TOKENS = 400;

/** Of a small file the likeliest function has two tries before any other. Of a large one each has one in turn. */
export function suspectFor({ findings, attemptedFixes = [] }: FixState): Suspect | undefined {
  const { suspects = [] } = findings ?? {};
  const isLargeFile = suspects[0]?.line !== undefined;
  return suspects[(isLargeFile ? attemptedFixes.length : Math.max(0, attemptedFixes.length - 1)) % suspects.length];
}

export function askForFunction(
  job: Job,
  state: FixState,
  { suspect, context }: { suspect: Suspect; context: Context },
): Promise<AssistantMessage> {
  const attempt = state.attemptedFixes?.length ?? 0;
  const { prompt, maxTokens, scaffold } = suspect.isPart ? forPart(state, suspect) : forWhole(state, suspect);
  const settings = {
    ...job.settings,
    temperature: attempt < 2 ? job.settings.temperature : FRESH_TEMPERATURE,
    maxTokens: job.settings.maxTokens ?? maxTokens,
    scaffold,
  };
  return new Agent({ provider: job.provider, name: "fixer", settings }).generate(prompt, context);
}

type Request = Pick<ModelSettings, "maxTokens" | "scaffold"> & { readonly prompt: string };

function forPart(state: FixState, suspect: Suspect): Request {
  const scaffold = { start: SEARCH, end: "\n>>>>>>> REPLACE" };
  return { prompt: editPrompt(state, suspect), maxTokens: MAX_EDIT_TOKENS, scaffold };
}

/** In a small file the tries go round: mend the function, write it anew from its description, mend it again. */
function forWhole(state: FixState, suspect: Suspect): Request {
  const { attemptedFixes = [] } = state;
  // A Python function's description is inside it.
  const head =
    /^[^]*?:\n\s*("""|''')[^]*?\1/.exec(suspect.path.endsWith(".py") ? suspect.code : "")?.[0] ??
    suspect.code.split("\n")[0]!;
  const fence = `\`\`\`${languageOf(suspect.path)}\n`;
  const tried = [suspect, ...attemptedFixes].map(({ code }) => fence + upToEndOf(suspect, code));
  const inSmallFile =
    attemptedFixes.length % 3 === 1 ? rewritePrompt(state, suspect, head) : mendPrompt(state, suspect);
  return {
    prompt: suspect.line === undefined ? inSmallFile : editPrompt(state, suspect),
    maxTokens: Math.ceil((suspect.code.length - head.length) / 2) + 160,
    scaffold: { start: fence + head, end: "\n```", unlike: tried },
  };
}

/** What a model adds after the function does not make its reply a new one. */
function upToEndOf({ name, path }: Suspect, code: string): string {
  const lines = code.split("\n");
  return lines.slice(0, findDefinitions(lines, path).find((each) => each.name === name)?.end).join("\n");
}
