/** The stages of one round on an open pull request: look, revise, check, answer. */
import { END } from "../../graph/index.ts";
import { answer } from "./answer.ts";
import { FORMS } from "./forms.ts";
import { branchFor } from "./publish.ts";
import { runGate } from "./run-checks.ts";
import { look } from "./watch-pull.ts";
import { MAX_GATE_FAILURES, type State, type Workshop } from "./resolve-state.ts";
import type { Stage } from "./stage.ts";
import { builtInTemplate, render } from "./template.ts";

/** What the gate has written in the description of a draft whose tests do not show its bug. */
const LACKS_EVIDENCE = /\*\*(No test shows the bug\.|The tests pass without the fix)\*\*/;

export function roundStages(workshop: Workshop): Record<string, Stage<State>> {
  return {
    look: {
      run: (state, context) => look(workshop, state, context),
      next: {
        route: ({ round }) => (!round ? "none" : round.items.length + round.conflicts.length > 0 ? "work" : "merge"),
        to: { none: END, work: "revision", merge: "revision_gate" },
      },
    },
    revision: {
      ...workshop.changing,
      template: builtInTemplate("revision"),
      tools: workshop.revisingTools,
      // Asked for any calls, a small model adds needless edits to the one that is wanted.
      ...(workshop.job.isSmallModel && { settings: { toolChoice: { name: "edit" } } }),
      output: workshop.job.isSmallModel ? FORMS.simpleRevision : FORMS.revision,
      session: ({ revision }) => (revision ? { continue: "revision" } : "new"),
      async salvage(state, context) {
        const hasChanges = await (await workshop.checkout(state, context)).hasChanges();
        const summary = "The work was stopped before its end.";
        return hasChanges
          ? { summary, answers: [], askNothing: [], title: "", description: "", isCutOff: true }
          : undefined;
      },
      after: async (state, context) => ({ hasChanges: await (await workshop.checkout(state, context)).hasChanges() }),
      next: {
        route: ({ hasChanges, round }) => (hasChanges || round?.isBehind ? "changed" : "unchanged"),
        to: { changed: "revision_gate", unchanged: "answer" },
      },
    },
    revision_gate: {
      async run(state, context) {
        const { base, round, failOnBase, revision_gate: last } = state;
        const checkout = await workshop.ready(state, context);
        const earlier = last ?? { failures: 0, failOnBase };
        const isBug = round?.pull.isDraft === true && LACKS_EVIDENCE.test(round.pull.body);
        // How a person's own pull request configures the checks is theirs to answer for.
        const trusted = round?.branch === branchFor(state.issue.number) ? undefined : checkout.inherited;
        const gate = { base, checkout, isBug, earlier, trusted, baseCounts: state.baseCounts };
        const report = await runGate({ ...gate, conflicts: round?.conflicts }, context);
        workshop.job.logger.info(render("gate", builtInTemplate("gate"), { report, showsOutput: false }));
        return { revision_gate: report };
      },
      next: {
        route: ({ revision_gate: gate }) =>
          gate && !gate.passes && gate.failures < MAX_GATE_FAILURES ? "fail" : "over",
        to: { fail: "revision", over: "answer" },
      },
    },
    answer: {
      run: (state, context) => answer(workshop, state, context),
      next: {
        route: ({ refusal, follow, wasOvertaken, round, ending }) => {
          if (refusal) return "refused";
          return follow || wasOvertaken || (round?.hasMore && ending === "revised") ? "again" : "done";
        },
        to: { refused: "revision", again: "look", done: END },
      },
    },
  };
}
