/** Puts a run's waits to the person, one at a time. The next line that they send is the answer. */
import type { Decision, Wait } from "../../index.ts";
import { errorCode, needsPerson } from "../../core/internal.ts";
import { onAbort, record, text } from "../../util/index.ts";
import { Limiter } from "../../providers/internal.ts";
import { edit, Staged, type Workspace, write } from "../../workspace/internal.ts";
import { describeWait, toDecision, untilDeadline } from "../ask.ts";
import { paintDiff } from "../io.ts";
import { diffOf } from "./edit-log.ts";
import type { Screen } from "./screen.ts";
import { style } from "./theme.ts";

/** What a wait looks like, and what "always" would cover. */
interface Request {
  readonly shown: string;
  readonly always?: { readonly key: string; readonly words: string };
}

export class Approvals {
  readonly #screen: Screen;
  /** Absent for a module's program, whose tools may have the names of ours and do something else. */
  readonly #workspace: Workspace | undefined;
  readonly #allowed = new Set<string>();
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
    const { shown, always } = request;
    this.#screen.print(shown);
    if (always && this.#allowed.has(always.key)) return true;
    const choices = `y: yes · ${always ? `a: always allow ${always.words} · ` : ""}n: no · or type why not`;
    this.#screen.setHint(style("yellow", wait.kind === "question" ? "Type your answer." : `Approve? ${choices}`));
    try {
      for (;;) {
        const line = await this.#nextLine(signal);
        const isAlways = always !== undefined && /^a(lways)?$/i.test(line);
        if (isAlways) this.#allowed.add(always.key);
        const decision = isAlways || toDecision(wait, line);
        if (decision !== undefined) return decision;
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
      return { shown: style("bold", `$ ${visible(text(input.command))}`) + style("dim", place), always };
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
