/** What the built-in stages' agents fill in. A reason comes before its verdict, so that the model writes it first. */
import { z } from "zod";

export const SEVERITIES = ["critical", "major", "minor", "nit"] as const;

const words = z.string().regex(/\S/, "must not be empty");

const ACTIONS = ["action_direct", "action_proposed", "ask", "propose", "decline"] as const;

const triage = z.object({
  reason: words,
  kind: z.enum(["bug", "feature", "other"]),
  action: z.enum(ACTIONS),
  plan: z.string().default(""),
});

export const FORMS = {
  triage,
  /** A small model cannot tell the five actions apart, so it is offered three. A stored run may hold any of them. */
  simpleTriage: triage.extend({
    action: z
      .enum([...ACTIONS, "fix"])
      .meta({ enum: ["fix", "ask", "decline"] })
      .transform((action) => (action === "fix" ? "action_direct" : action)),
  }),
  implementation: z.object({ summary: words }),
  evaluation: z.object({ reason: words, verdict: z.enum(["pass", "rework", "needs_context"]) }),
  pull: z.object({ title: words, body: words }),
  revision: z.object({
    summary: words,
    answers: z.array(z.object({ id: z.string(), reply: words })).default([]),
    askNothing: z.array(z.string()).default([]),
    title: z.string().default(""),
    description: z.string().default(""),
  }),
  /** Its summary is the answer to every point. */
  simpleRevision: z
    .object({ summary: words, title: words })
    .transform((form) => ({ ...form, answers: [], askNothing: [], description: "" })),
  comment: z.object({ body: words }),
  decision: z.object({ title: words, reason: words }),
  risks: z.object({ areas: z.array(z.object({ file: z.string(), why: words })).max(20) }),
  review: z.object({
    summary: words,
    findings: z
      .array(z.object({ severity: z.enum(SEVERITIES), file: words, line: z.int().min(1), body: words }))
      .max(50),
  }),
  audit: z.object({
    findings: z.array(z.object({ title: words, body: words, labels: z.array(z.string()).default([]) })).max(20),
  }),
};

export type Form<Name extends keyof typeof FORMS> = z.output<(typeof FORMS)[Name]>;
