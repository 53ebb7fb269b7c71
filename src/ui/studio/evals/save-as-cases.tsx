/** Downloads the runs that pass a filter as a file of cases. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { RunCasesPage } from "../../../server/internal.ts";
import { useApi } from "../api.ts";
import { Dialog } from "../dialog.tsx";
import { type Query, searchOf } from "../place.ts";
import { WhenLoaded } from "../states.tsx";
import { download } from "./save-as-case.tsx";

const MAX_CASES = 200;

interface Props {
  readonly filter: Query;
  readonly runs: number;
}

export function SaveAsCases(props: Props): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        Save as cases
      </button>
      {isOpen && (
        <Dialog title="Save as cases" onClose={() => setOpen(false)}>
          <Cases {...props} />
        </Dialog>
      )}
    </>
  );
}

function Cases({ filter, runs }: Props): VNode {
  const loaded = useApi<RunCasesPage>(`/studio/api/cases${searchOf({ ...filter, limit: `${MAX_CASES}` })}`);
  return (
    <WhenLoaded loaded={loaded}>
      {({ cases, leftOut }) => (
        <>
          <p>
            The file has a case for{" "}
            {runs > MAX_CASES ? `each of the newest ${cases.length}` : `${cases.length} of ${runs}`} runs. Write what
            each should answer as its <code>expected</code>.
          </p>
          {leftOut[0] && <p class="notice">{`${leftOut.length} could not be made. The first: ${leftOut[0]}`}</p>}
          <p class="quiet">Known secrets are taken out. Read the file for anything else that is private.</p>
          <div>
            <button
              type="button"
              class="primary"
              disabled={cases.length === 0}
              onClick={() => download("cases.jsonl", cases.map((each) => `${JSON.stringify(each)}\n`).join(""))}
            >
              Download .jsonl
            </button>
          </div>
        </>
      )}
    </WhenLoaded>
  );
}
