import type { ChatProvider, Context, Message, ModelSettings } from "../../index.ts";
import type { Command, CommandOptions, Workspace } from "../../workspace/internal.ts";

/** One file's bytes before and after, as text where that loses nothing. */
export interface Edit {
  readonly path: string;
  readonly encoding: "utf8" | "base64";
  /** `null` for a new file. */
  readonly before: string | null;
  readonly after: string;
  /** The outermost folder that has to be made for a new file. */
  readonly newFolder?: string;
}

export interface Fix {
  readonly description: string;
  /** The code that the model wrote. */
  readonly code: string;
  /** Staged: only `finalize` leaves them on disk. */
  readonly edits?: readonly Edit[];
  /** Why the reply could not be made into edits. */
  readonly problem?: string;
  /** What the model said beside its code. */
  readonly explanation?: string;
  /** How the command did on the edits with this digest, if it was run while the model worked. */
  readonly trial?: Judgement & {
    readonly digest: string;
    /** Someone has changed a file since it was first edited, so the edits must be made anew. */
    readonly isOutdated?: boolean;
  };
}

export interface RejectedFix {
  readonly description: string;
  readonly code: string;
  readonly reason: string;
  readonly diff?: string;
  readonly explanation?: string;
  /** Tells a repeat of this fix. */
  readonly digest?: string;
  /** Files that someone changed while it was being tried, and that were therefore not put back. */
  readonly notUndone?: readonly string[];
}

export interface FixMessage {
  readonly type: string;
  readonly content: string;
}

export interface TestCounts {
  readonly ran: number;
  readonly skipped: number;
  /** The runner did not get to all the tests. */
  readonly isPartial?: boolean;
}

/** A function that the failure points at. */
export interface Suspect {
  readonly path: string;
  readonly name: string;
  readonly code: string;
  /** Where `code` begins, counted from 1. It is set when the file is too large to show whole. */
  readonly line?: number;
  /** `code` is only a part of a long function. */
  readonly isPart?: boolean;
}

/** What `analyze_error` learns besides the error and the code. */
export interface Findings {
  readonly alreadyPasses?: boolean;
  /** The command failed, and then passed with nothing changed. */
  readonly isFlaky?: boolean;
  /** By path, a fingerprint of each file in `codeContext`. */
  readonly seen?: Readonly<Record<string, string>>;
  readonly counts?: TestCounts;
  /** The files in `codeContext`, likeliest first. */
  readonly paths?: readonly string[];
  readonly suspects?: readonly Suspect[];
  /** The failing tests' lines that the error names, and all of their text that fits. */
  readonly failingLines?: string;
  readonly tests?: string;
  readonly instructions?: string;
  /** The command as a line, or `null` if there is none. */
  readonly command?: string | null;
}

export interface FixResult {
  readonly success: boolean;
  /** The command failed before the fix and passes with it, or a validator accepted it. */
  readonly verified: boolean;
  readonly fix: Fix | null;
  /** How many fixes were rejected: 0 when the first works. */
  readonly attempts: number;
}

export interface FixState {
  readonly errorMessage?: string;
  readonly codeContext?: string;
  readonly messages?: readonly FixMessage[];
  readonly findings?: Findings;
  readonly attemptedFixes?: readonly RejectedFix[];
  readonly currentFix?: Fix;
  /** What a model with tools has read and tried so far. */
  readonly conversation?: readonly Message[];
  readonly fixValidated?: boolean;
  /** What validation said of the current fix. */
  readonly verdict?: string;
  readonly result?: FixResult;
}

export interface Verdict {
  readonly valid: boolean;
  readonly reason?: string;
}

export type Judgement = Verdict & Pick<RejectedFix, "notUndone">;

export type Validator = (fix: Fix, context: Context & { readonly state: FixState }) => Verdict | Promise<Verdict>;

export interface Logger {
  info(message: string): void;
}

/** What the steps work with. */
export interface Job {
  readonly provider: ChatProvider;
  readonly settings: ModelSettings;
  /** Gets one function to edit, and no tools. */
  readonly isSmallModel: boolean;
  readonly workspace: Workspace;
  readonly cwd: string;
  readonly command: Command | undefined;
  readonly commandOptions: CommandOptions;
  readonly validator: Validator | undefined;
  readonly allowTestEdits: boolean;
  readonly dryRun: boolean;
  readonly logger: Logger;
}

export const RERUN = { onCrash: "rerun" } as const;

/** Warm enough that a second try is not the first again. */
export const FRESH_TEMPERATURE = 0.8;
