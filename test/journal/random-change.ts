import fc from "fast-check";
import { type Part, partsOf, type ProgramPlan, programs, withIds } from "./random-program.ts";

export interface Change {
  readonly name: keyof typeof EDITS;
  /** Which of the parts that it suits is changed. 0 is the one that was last at work. */
  readonly target: number;
  /** Picks among an edit's two ways, if it has two. */
  readonly coin: boolean;
  readonly newRun: ProgramPlan;
}

/** Gives the edit to make to a part, if the part suits it. */
type Edit = (part: Part, change: Change) => false | (() => unknown);

const OTHER_POLICIES = { report: ["rerun", "ask"], rerun: ["report", "ask"], ask: ["rerun", "report"] } as const;

const EDITS = {
  nothing: () => false,
  "schema tightened": (part) => part.kind === "tool" && (() => (part.isTightened = true)),
  "tool removed": (part) => part.kind === "tool" && (() => (part.isRemoved = true)),
  "tool renamed": (part) => part.kind === "tool" && (() => (part.isRenamed = true)),
  "step renamed": (part) => part.kind === "step" && (() => (part.isRenamed = true)),
  "needsApproval toggled": (part) => part.kind === "tool" && (() => (part.needsApproval = !part.needsApproval)),
  "onCrash changed": (part, { coin }) =>
    "onCrash" in part && (() => (part.onCrash = OTHER_POLICIES[part.onCrash][coin ? 1 : 0])),
  "output changed": (part) =>
    part.kind === "agent" && (() => (part.output = part.output === "strict" ? "loose" : "strict")),
  "route flipped": (part) =>
    part.kind === "graph" && part.way !== "both" && (() => (part.way = part.way === "left" ? "right" : "left")),
  "run inserted": (part, { newRun }) => "actions" in part && (() => part.actions.unshift(newRun)),
  "same program inserted with another input": (part, { newRun }) => {
    if (!("actions" in part)) return false;
    const twin = part.actions.find(({ kind }) => kind !== "step");
    return twin ? () => part.actions.unshift(withIds(twin, newRun.id)) : false;
  },
  "actions reordered": (part) => "actions" in part && part.actions.length > 1 && (() => part.actions.reverse()),
  "program renamed": (part) => "hasName" in part && (() => (part.rename ??= "undeclared")),
  "rename declared": (part) => "hasName" in part && (() => (part.rename = "declared")),
} satisfies Record<string, Edit>;

export const changes = fc.record<Change>({
  name: fc.constantFrom(...(Object.keys(EDITS) as Change["name"][])),
  target: fc.oneof(fc.constant(0), fc.nat(5)),
  coin: fc.boolean(),
  newRun: programs(0),
});

/** Changes the plan in place, and says whether any part suited. `activity` lists ids in the order of their use. */
export function applyChange(plan: ProgramPlan, change: Change, activity: readonly string[]): boolean {
  const parts = partsOf(plan).sort((a, b) => activity.lastIndexOf(b.id) - activity.lastIndexOf(a.id));
  const newRun = withIds(change.newRun, `n${parts.length}`);
  const edit: Edit = EDITS[change.name];
  const edits = parts.map((part) => edit(part, { ...change, newRun })).filter((each) => each !== false);
  edits[change.target % edits.length]?.();
  return edits.length > 0;
}
