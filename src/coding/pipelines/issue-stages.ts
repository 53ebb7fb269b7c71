/** The stages from an issue to a pull request, a comment or a recorded decision. */
import type { ContentPart } from "../../index.ts";
import { END } from "../../graph/index.ts";
import { FORMS } from "./forms.ts";
import { runGate } from "./run-checks.ts";
import { openPull, postComment, recordDecision } from "./issue-endings.ts";
import { MAX_GATE_FAILURES, type State, type Workshop } from "./resolve-state.ts";
import type { AgentStage, Next, Stage } from "./stage.ts";
import { builtInTemplate, render } from "./template.ts";

export function issueStages(workshop: Workshop): Record<string, Stage<State>> {
  const { job, readTools, judgingTools, frozenTools } = workshop;
  const craft = (name: "craft_pr" | "craft_draft_pr"): AgentStage<State> => ({
    template: builtInTemplate(name),
    tools: frozenTools,
    maxTurns: 8,
    output: FORMS.pull,
    session: { fork: "implementation" },
    after: (state, context) => openPull(workshop, { state, name }, context),
    next: untilSent(name),
  });

  return {
    triage: {
      template: builtInTemplate(job.isSmallModel ? "simple_triage" : "triage"),
      attachments: screenshotsOf,
      tools: judgingTools,
      maxTurns: 20,
      output: job.isSmallModel ? FORMS.simpleTriage : FORMS.triage,
      async after(state, context) {
        const words = [...state.files.map(({ path }) => path), state.triage.plan].join("\n");
        return { files: workshop.filesNamedIn(words, await workshop.checkout(state, context)) };
      },
      next: {
        route: (state) => state.triage.action,
        to: {
          action_direct: "implementation",
          action_proposed: "implementation",
          ask: "comment",
          propose: "comment",
          decline: "record_decision",
        },
      },
    },
    implementation: {
      ...workshop.changing,
      template: builtInTemplate("implementation"),
      attachments: (state) => (state.previous === "triage" ? screenshotsOf(state) : []),
      output: FORMS.implementation,
      session: { continue: "implementation" },
      async salvage(state, context) {
        const hasChanges = await (await workshop.checkout(state, context)).hasChanges();
        return hasChanges ? { summary: "The work was stopped before its end." } : undefined;
      },
      after: async (state, context) => ({ hasChanges: await (await workshop.checkout(state, context)).hasChanges() }),
      next: {
        route: ({ hasChanges }) => (hasChanges ? "changed" : "unchanged"),
        to: { changed: "quality_gate", unchanged: "comment" },
      },
    },
    quality_gate: {
      async run(state, context) {
        const { base, triage, failOnBase, visits } = state;
        const earlier = visits.quality_gate ? state.quality_gate : { failures: 0, failOnBase };
        const checkout = await workshop.ready(state, context);
        const report = await runGate(
          { base, isBug: triage.kind === "bug", earlier, checkout, baseCounts: state.baseCounts },
          context,
        );
        job.logger.info(render("gate", builtInTemplate("gate"), { report, showsOutput: false }));
        return { quality_gate: report };
      },
      next: {
        route: ({ quality_gate: { passes, failures } }) =>
          passes ? "pass" : failures < MAX_GATE_FAILURES ? "fail" : "give_up",
        to: { pass: "evaluation", fail: "implementation", give_up: "craft_draft_pr" },
      },
    },
    evaluation: {
      template: builtInTemplate("evaluation"),
      tools: judgingTools,
      maxTurns: 20,
      output: FORMS.evaluation,
      next: {
        route: ({ evaluation: { verdict }, visits }) =>
          verdict === "rework" && visits.evaluation! > 1 ? "give_up" : verdict,
        to: { pass: "craft_pr", rework: "implementation", give_up: "craft_draft_pr", needs_context: "comment" },
      },
    },
    craft_pr: craft("craft_pr"),
    craft_draft_pr: craft("craft_draft_pr"),
    comment: {
      template: builtInTemplate("comment"),
      tools: (state, context) => (state.previous === "implementation" ? frozenTools : readTools)(state, context),
      maxTurns: 8,
      output: FORMS.comment,
      session: ({ previous }) => ({ continue: previous }),
      after: (state, context, conversation) => postComment(workshop, { state, conversation }, context),
      next: END,
    },
    record_decision: {
      template: builtInTemplate("record_decision"),
      tools: readTools,
      maxTurns: 8,
      output: FORMS.decision,
      session: { continue: "triage" },
      after: (state, context) => recordDecision(workshop, state, context),
      next: untilSent("record_decision"),
    },
  };
}

function screenshotsOf({ screenshots }: State): ContentPart[] {
  return screenshots.map((url) => ({ type: "image_url", url }));
}

function untilSent(stage: string): Next<State> {
  return {
    route: ({ sent, follow }) => (!sent ? "refused" : follow ? "follow" : "opened"),
    to: { opened: END, follow: "look", refused: stage },
  };
}
