/** Puts a run's waits to the person, one at a time. The next line that they send is the answer. */
import type { Decision, Wait } from "../../index.ts";
import { errorCode, needsPerson } from "../../core/internal.ts";
import { onAbort, record, text } from "../../util/index.ts";
import { Limiter } from "../../providers/internal.ts";
import { edit, Staged, type Workspace, write } from "../../workspace/internal.ts";
import { describeWait, toDecision, untilDeadline } from "../ask.ts";
import { paintDiff } from "../io.ts";
import { beginsWith, simpleWords } from "./command-prefix.ts";
import { diffOf } from "./edit-log.ts";
import type { Screen } from "./screen.ts";
import { style } from "./theme.ts";

/** What a wait looks like, and what "always" would cover. */
interface Request {
  readonly shown: string;
  readonly always?: { readonly key: string; readonly words: string };
  /** The line, if it is a command. */
  readonly command?: string;
}

export class Approvals {
  readonly #screen: Screen;
  /** Absent for a module's program, whose tools may have the names of ours and do something else. */
  readonly #workspace: Workspace | undefined;
  readonly #allowed = new Set<string>();
  #prefixes: string[][] = [];
  readonly #turns = new Limiter(1);
  #waiting: ((line: string) => void) | undefined;

  constructor(screen: Screen, workspace: Workspace | undefined) {
    this.#screen = screen;
    this.#workspace = workspace;
  }

  /** Says whether the line was wanted as an answer. */
  answer(line: string): boolean {
    const waiting = this.#waiting;
    waiting?.(line);
    return waiting !== undefined;
  }

  forget(): void {
    this.#allowed.clear();
    this.#prefixes = [];
  }

  async ask(wait: Wait, cancel: AbortSignal): Promise<Decision | undefined> {
    if (!needsPerson(wait)) return undefined;
    return untilDeadline(wait, cancel, (signal) => this.#turns.run(signal, () => this.#decide(wait, signal)));
  }

  async #decide(wait: Wait, signal: AbortSignal): Promise<Decision> {
    let request = this.#requestFor(wait);
    // Nobody need be asked about an edit that cannot be made. It goes on, to fail with its own reason.
    while (request) {
      const decision = await this.#put(wait, request, signal);
      const now = this.#requestFor(wait);
      if (decision !== true || !now || now.shown === request.shown) return decision;
      this.#screen.print(style("yellow", "The file has changed meanwhile, so the change would now be this:"));
      request = now;
    }
    return true;
  }

  /** Gives nothing for an edit that cannot be made. */
  #requestFor(wait: Wait): Request | undefined {
    try {
      return this.#describe(wait);
    } catch (error) {
      if (/^(bad_edit|not_text|path_refused)$/.test(errorCode(error) ?? "")) return undefined;
      return { shown: style("yellow", describeWait(wait)) };
    }
  }

  async #put(wait: Wait, request: Request, signal: AbortSignal): Promise<Decision> {
    const { shown, always, command = "" } = request;
    this.#screen.print(shown);
    if (always && this.#allowed.has(always.key)) return true;
    if (this.#prefixes.some((prefix) => beginsWith(command, prefix))) return true;
    const byPrefix = simpleWords(command) ? "a WORDS: and all that begin so · " : "";
    const choices = `y: yes · ${always ? `a: always allow ${always.words} · ` : ""}${byPrefix}n: no · or type why not`;
    this.#screen.setHint(style("yellow", wait.kind === "question" ? "Type your answer." : `Approve? ${choices}`));
    try {
      for (;;) {
        const line = await this.#nextLine(signal);
        const isAlways = always !== undefined && /^a(lways)?$/i.test(line);
        if (isAlways) this.#allowed.add(always.key);
        const prefix = simpleWords(/^a(?:lways)? (.+)/i.exec(line)?.[1] ?? "");
        const isPrefix = prefix !== undefined && beginsWith(command, prefix);
        if (isPrefix) this.#prefixes.push(prefix);
        const decision = isAlways || isPrefix || toDecision(wait, line);
        if (decision !== undefined) return decision;
        if (wait.kind !== "question")
          this.#screen.print(style("yellow", "Type y to approve it as it is, or say why not."));
      }
    } finally {
      this.#waiting = undefined;
      this.#screen.setHint("");
    }
  }

  #nextLine(signal: AbortSignal): Promise<string> {
    return new Promise((resolve, reject) => {
      const unsubscribe = onAbort(signal, () => reject(signal.reason));
      this.#waiting = (line) => {
        unsubscribe();
        this.#waiting = undefined;
        resolve(line);
      };
    });
  }

  #describe(wait: Wait): Request {
    if (wait.kind !== "approval") return { shown: style("yellow", describeWait(wait)) };
    const { name } = wait;
    const input = record(wait.arguments);
    if (this.#workspace && name === "shell") {
      const place = input.background ? " (in the background)" : "";
      // Only the very same line is covered, so `npm test` does not allow `npm test; rm …`.
      const always = { key: JSON.stringify([name, input.command, place]), words: "this command" };
      return {
        shown: style("bold", `$ ${visible(text(input.command))}`) + style("dim", place),
        always,
        command: text(input.command),
      };
    }
    const always = { key: name, words: name };
    const change = name === "write" ? write : name === "edit" ? edit : undefined;
    if (!this.#workspace || !change) return { shown: style("yellow", visible(JSON.stringify(input, null, 2))), always };
    const staged = new Staged(this.#workspace);
    change(staged, input);
    const diffs = [...staged.changes].map(([path, bytes]) => diffOf(path, this.#workspace?.read(path), bytes));
    const diff = visible(diffs.join("").replaceAll("\r\n", "\n").trimEnd());
    return { shown: paintDiff(process.stdout, diff || "It leaves the file as it is."), always };
  }
}

/** A person must see all that they approve, so what a terminal would hide or obey is spelt out. */
function visible(content: string): string {
  return content.replace(
    /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
