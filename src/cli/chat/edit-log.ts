/** The files that the agent's writes and commands have changed in this conversation, turn by turn. */
import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { applyPatch, createTwoFilesPatch, FILE_HEADERS_ONLY, structuredPatch } from "diff";
import { errorMessage } from "../../core/internal.ts";
import { type FileChange, tryRead, type Workspace } from "../../workspace/internal.ts";
import { fileOfTurns, keepCopy, readTurns, type Turn, writeTurns } from "./kept-turns.ts";
import { type Listing, Snapshot } from "./snapshot.ts";

/** A diff that would take seconds is of two texts with little in common. */
const MAX_EDIT_LENGTH = 10_000;

export interface Undone {
  readonly restored: readonly string[];
  /** Each is a path, with the reason. */
  readonly left: readonly string[];
  /** The folder that has the files as they were before this. */
  readonly copies?: string;
}

export class EditLog {
  readonly #workspace: Workspace;
  readonly #snapshot: Snapshot;
  #turns: Turn[] = [];
  #isNewTurn = true;
  #file: string | undefined;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
    this.#snapshot = new Snapshot(workspace);
  }

  /** Goes on with the changes of this session, and keeps them from now on. */
  open(session: string): void {
    this.#file = fileOfTurns(this.#workspace.root, session);
    const { turns, beforeCommand } = readTurns(this.#file);
    this.#turns = turns;
    this.#isNewTurn = true;
    if (beforeCommand) this.#record(this.#snapshot.changedSince(beforeCommand));
    this.#isNewTurn = true;
  }

  beginTurn(): void {
    this.#isNewTurn = true;
  }

  add(change: FileChange): void {
    this.#record({ changes: [change], unkept: [] });
  }

  /** The folder is looked at before and after, so that what the user saves between two commands stays theirs. */
  async watch<T>(command: () => Promise<T>): Promise<T> {
    this.#snapshot.renew();
    this.#save(this.#snapshot.listing);
    try {
      return await command();
    } finally {
      this.#record(this.#snapshot.renew());
    }
  }

  /** Each changed file as it is now, against how it was before its first change. */
  diff(): string {
    const originals = [...byPath(this.#turns.flatMap(({ changes }) => changes))];
    const diffs = originals.map(([path, [first]]) => diffOf(path, first!.before, tryRead(this.#workspace, path)));
    const unkept = this.#turns.flatMap((turn) => turn.unkept);
    return [...diffs, ...new Set(unkept.map(({ path, why }) => `${path} is not shown: ${why}\n`))].join("");
  }

  /** Takes back the changes of the last turn that made any. Those that cannot be now are the next to be tried again. */
  undo(): Undone | undefined {
    const turn = this.#turns.pop();
    if (!turn) return undefined;
    const restored: string[] = [];
    const left = turn.unkept.map(({ path, why }) => `${path}: ${why}`);
    const copies = this.#file && `${this.#file}-undone-${Date.now()}`;
    for (const [path, inFile] of byPath(turn.changes)) {
      try {
        const now = this.#workspace.read(path);
        const bytes = inFile.reduceRight(withoutChange, now);
        if (copies && now) keepCopy(copies, path, now);
        if (bytes) this.#workspace.write(path, bytes);
        else this.#workspace.remove(path);
        const { mode } = inFile.find((each) => each.mode !== undefined) ?? {};
        if (bytes && mode !== undefined) chmodSync(join(this.#workspace.root, path), mode);
        restored.push(path);
      } catch (error) {
        left.push(`${path}: ${errorMessage(error)}`);
      }
    }
    const changes = turn.changes.filter(({ path }) => !restored.includes(path));
    if (changes.length > 0) this.#turns.push({ changes, unkept: [] });
    this.#save();
    return { restored, left, ...(copies && existsSync(copies) && { copies }) };
  }

  #record({ changes, unkept }: Turn): void {
    if (changes.length + unkept.length === 0) return this.#save();
    const earlier = this.#isNewTurn ? undefined : this.#turns.pop();
    this.#isNewTurn = false;
    this.#turns.push({
      changes: [...(earlier?.changes ?? []), ...changes],
      unkept: [...(earlier?.unkept ?? []), ...unkept],
    });
    this.#save();
  }

  #save(beforeCommand?: Listing): void {
    if (this.#file) writeTurns(this.#file, { turns: this.#turns, beforeCommand });
  }
}

function byPath(changes: readonly FileChange[]): Map<string, FileChange[]> {
  const groups = new Map<string, FileChange[]>();
  for (const change of changes) groups.set(change.path, [...(groups.get(change.path) ?? []), change]);
  return groups;
}

/** A file's bytes less one change, and with whatever else has been done to it since. */
function withoutChange(now: Buffer | undefined, { before, after }: FileChange): Buffer | undefined {
  if (now && after ? now.equals(after) : now === after) return before;
  const conflict = new Error("it has been changed since, in the same place.");
  if (!now || !before || !after) throw conflict;
  const [current = "", from = "", to = ""] = [now, after, before].map((bytes) => bytes.toString("latin1"));
  const patch = structuredPatch("", "", from, to, "", "", { context: 2, maxEditLength: MAX_EDIT_LENGTH });
  // Where its lines stand more than once, the patch could take back what the user has written in another place.
  const placesOf = (text: string, lines: readonly string[]): number =>
    text.split(lines.flatMap((line) => (/^[ -]/.test(line) ? line.slice(1) : [])).join("\n")).length - 1;
  const isClear = patch?.hunks.every(({ lines }) => placesOf(from, lines) === 1 && placesOf(current, lines) === 1);
  const merged = patch && isClear && applyPatch(current, patch, { autoConvertLineEndings: false });
  if (typeof merged !== "string") throw conflict;
  return Buffer.from(merged, "latin1");
}

/** "" if they are the same. `undefined` stands for no file. */
export function diffOf(path: string, before: Buffer | undefined, after: Buffer | undefined): string {
  if (before && after ? before.equals(after) : before === after) return "";
  const [oldName, newName] = [before ? `a/${path}` : "/dev/null", after ? `b/${path}` : "/dev/null"];
  const [old = "", now = ""] = [before, after].map((bytes) => bytes?.toString());
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY, maxEditLength: MAX_EDIT_LENGTH };
  const whole = (): string =>
    `--- ${oldName}\n+++ ${newName}\n@@ all of it is replaced @@\n${now.replace(/^/gm, "+")}\n`;
  return createTwoFilesPatch(oldName, newName, old, now, undefined, undefined, options) ?? whole();
}
