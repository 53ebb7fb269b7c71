import { type Command, InvalidArgumentError, type Option } from "commander";
import { count, type Flags, repeated, withWorkspaceFlags } from "./flags.ts";

export const DEFAULT_TOKENS_PER_TRIAL = 100_000;
const SCORERS = ["exact", "contains", "tools"] as const;

export type ScorerChoice = (typeof SCORERS)[number];

export interface EvalFlags extends Omit<Flags, "model"> {
  readonly model?: readonly string[];
  readonly scorer?: readonly ScorerChoice[];
  readonly input?: string;
  readonly expected?: string;
  readonly repeat?: number;
  readonly concurrency?: number;
  readonly fresh?: boolean;
  readonly id?: string;
  readonly min?: Readonly<Record<string, number>>;
  readonly baseline?: string;
  readonly junit?: string;
  readonly html?: string;
}

export function withEvalFlags(command: Command): Command {
  const { options } = withWorkspaceFlags(command);
  const shared = (flag: string): Option => options.find(({ long }) => long === flag)!;
  shared("--model").argParser(repeated(String)).description += "; give several to compare them";
  shared("--max-tokens").description =
    `stop at this many tokens, over all models (default: ${DEFAULT_TOKENS_PER_TRIAL} for each trial, and at least a million)`;
  return command
    .option("--agent <name>", "an agent from the config")
    .option("--scorer <name>", "for a file of cases: exact (the default), contains or tools; repeatable", scorer)
    .option("--input <column>", 'the column or field of the prompts, or a template such as "{{a}}: {{b}}"')
    .option("--expected <column>", "the column or field of the expected answers")
    .option("--repeat <n>", "trials of each case (default: 1)", count)
    .option("--concurrency <n>", "trials at once (default: 4)", count)
    .option("--fresh", "run every trial anew, and reuse none that is stored")
    .option("--id <id>", "what its trials are stored under (default: its name, or its file)")
    .option("--min <scorer=share>", "exit 1 if this scorer's mean is lower, such as exact=0.9; repeatable", minimum)
    .option("--baseline <report>", "exit 1 on a significant loss against what --json printed earlier")
    .option("--junit <file>", "write JUnit XML")
    .option("--html <file>", "write one page, with each failure's run");
}

function minimum(text: string, earlier: Readonly<Record<string, number>> = {}): Record<string, number> {
  const [, name, share] = /^(.+)=(\d+\.?\d*|\.\d+)$/.exec(text) ?? [];
  if (name && Number(share) <= 1) return { ...earlier, [name]: Number(share) };
  throw new InvalidArgumentError("It must be a scorer's name and a number from 0 to 1, such as exact=0.9.");
}

function scorer(text: string, earlier: readonly ScorerChoice[] = []): ScorerChoice[] {
  const choice = SCORERS.find((name) => name === text);
  if (choice) return [...earlier, choice];
  throw new InvalidArgumentError(`It must be one of ${SCORERS.join(", ")}. For any other, write a module.`);
}
