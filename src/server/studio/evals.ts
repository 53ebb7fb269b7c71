/** The reports that evals have kept in the store, and a run as a case. */
import type { Case } from "../../evals/index.ts";
import type { Store } from "../../index.ts";
import { errorCode, errorMessage } from "../../core/internal.ts";
import type { KeptReport } from "../../evals/internal.ts";
import type { App } from "../app.ts";
import { badRequest, HttpError } from "../http-error.ts";
import { filterOf, runIdOf, wholeNumber } from "../run-filter.ts";
import type { Service } from "../service.ts";
import { listedBy, loadEvals, withEvalFacts } from "./listed-runs.ts";

/** The errors of evals that say why what is stored cannot be shown. Only admins get their text. */
const REFUSALS = ["nothing_to_compare", "invalid_report", "invalid_case", "run_not_found"];

export interface RunCasesPage {
  readonly cases: readonly Case[];
  /** Why each of the other runs gives no case. */
  readonly leftOut: readonly string[];
}

export function addEvals(app: App, service: Service): void {
  const { store } = service;

  // Reports belong to no tenant, and their cases may quote any.
  app.use("/studio/api/evals/*", async ({ var: { caller } }, next) => {
    if (caller.tenant !== undefined)
      throw new HttpError(403, "admin_only", "Eval reports are for admins who have no tenant.");
    await next();
  });

  app.get("/studio/api/evals", ({ req, var: { caller } }) =>
    answer((evals) => evals.reportsPage(store, filterOf(caller, req.query()).after)),
  );

  app.get("/studio/api/evals/:id", (context) =>
    answer(async (evals) => evals.reportPage(await findReport(store, runIdOf(context)))),
  );

  app.get("/studio/api/evals/:id/cases", (context) =>
    answer(async (evals) => {
      const page = wholeNumber("page", context.req.query("page") ?? "1");
      const { report } = await findReport(store, runIdOf(context));
      return evals.casesPage(report, { page, only: context.req.query("case") });
    }),
  );

  app.get("/studio/api/evals/:id/comparison", (context) =>
    answer(async (evals) => {
      const { after } = filterOf(context.var.caller, context.req.query());
      if (after === undefined) throw badRequest("after must be the id of the report to compare this one with.");
      return evals.comparisonPage(await findReport(store, runIdOf(context)), await findReport(store, after));
    }),
  );

  app.get("/studio/api/runs/:id/case", (context) =>
    answer(async (evals) => {
      const { id } = await service.find(context.var.caller, runIdOf(context));
      return evals.caseOfRun(store, id);
    }),
  );

  app.get("/studio/api/runs/:id/trial", async (context) => {
    const [run] = await withEvalFacts(store, [await service.find(context.var.caller, runIdOf(context))]);
    return Response.json({ trial: run?.trial });
  });

  app.get("/studio/api/cases", (context) =>
    answer(async (evals) => {
      const runs = await store.listRuns(listedBy(context));
      const made = await Promise.allSettled(runs.map(({ id }) => evals.caseOfRun(store, id)));
      const cases = made.flatMap((each) => (each.status === "fulfilled" ? each.value : []));
      const leftOut = made.flatMap((each) => (each.status === "rejected" ? errorMessage(each.reason) : []));
      return { cases, leftOut } satisfies RunCasesPage;
    }),
  );
}

async function answer(work: (evals: Awaited<ReturnType<typeof loadEvals>>) => Promise<object>): Promise<Response> {
  try {
    return Response.json(await work(await loadEvals()));
  } catch (error) {
    const code = errorCode(error) ?? "";
    if (error instanceof HttpError || !REFUSALS.includes(code)) throw error;
    throw new HttpError(409, code, errorMessage(error));
  }
}

async function findReport(store: Store, id: string): Promise<KeptReport> {
  const report = await (await loadEvals()).readReport(store, id);
  if (report) return { id, report };
  throw new HttpError(404, "report_not_found", "The store has no such report. It may have been erased or pruned.");
}
