/** Follows one run. Only its new records are fetched, and the report is folded from them here. */
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import type { Message, RunRecord } from "../../../index.ts";
import { buildReport, type Report } from "../../report/page/index.ts";
import type { RunPage } from "../../../server/internal.ts";
import { modelName } from "../../../views/internal.ts";
import { type ApiError, api, type Loaded } from "../api.ts";

const WORKING_MS = 200;
const IDLE_MS = 1500;

export interface LiveRun extends Pick<RunPage, "run" | "records" | "cannotRun" | "forks"> {
  readonly report: Report;
  /** The text of the model call that is under way, as `RunView` takes it. */
  readonly streaming?: { readonly key: string; readonly text: string };
}

export function useRun(id: string): Loaded<LiveRun> {
  const [state, setState] = useState<{ id: string; data?: LiveRun; error?: ApiError }>({ id });
  const lookNow = useRef(() => {});
  useEffect(() => {
    const leaving = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    let [data, history]: [LiveRun?, (readonly Message[])?] = [];
    const laterHistories = {};
    const load = async (): Promise<void> => {
      // A queued run's record is replaced when the run begins.
      const known: readonly RunRecord[] = data && data.run.status !== "queued" ? data.records : [];
      const path = `/studio/api/runs/${encodeURIComponent(id)}?after=${known.at(-1)?.seq ?? 0}`;
      const { run, records: added, draft, cannotRun, ...page } = await api<RunPage>(path, { signal: leaving.signal });
      if (known.length === 0) history = page.history;
      Object.assign(laterHistories, page.laterHistories);
      const records = added.length > 0 ? known.concat(added) : known;
      const isSame = data?.records === records && data.run.status === run.status && run.status !== "running";
      // The page cannot know the flags that name the store, so it has buttons in place of commands.
      const report =
        data && isSame ? data.report : { ...buildReport({ run, records, history, laterHistories }), next: [] };
      data = {
        run,
        records,
        report,
        cannotRun,
        forks: page.forks,
        streaming: draft && { key: `${draft.turn}/${modelName(1)}`, text: draft.text },
      };
    };
    const look = async (): Promise<void> => {
      clearTimeout(timer);
      lookNow.current = () => {};
      const startedAt = performance.now();
      const error = await load().then(
        () => undefined,
        (thrown: ApiError) => thrown,
      );
      if (leaving.signal.aborted) return;
      setState({ id, data, error });
      lookNow.current = () => void look();
      // A long run takes longer to fold, and is looked at less often.
      const usualMs = !error && data?.run.status === "running" ? WORKING_MS : IDLE_MS;
      timer = setTimeout(lookNow.current, Math.max(usualMs, Math.min(5000, 4 * (performance.now() - startedAt))));
    };
    void look();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [id]);
  const reload = useCallback(() => lookNow.current(), []);
  return state.id === id ? { data: state.data, error: state.error, reload } : { reload };
}
