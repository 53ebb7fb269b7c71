// The layers of `src`, from the top. The linter's rules for imports are made from this table: see write-lint-rules.ts.

export interface Layer {
  readonly folders: readonly string[];
  /** Its folders import others only through their `index.ts` or `internal.ts`. */
  readonly usesEntryPoints?: true;
}

/** A folder imports from its own row and from those below it. */
export const LAYERS: readonly Layer[] = [
  { folders: ["cli"], usesEntryPoints: true },
  { folders: ["simulation"], usesEntryPoints: true },
  { folders: ["server", "ui/studio", "ui/use-chat", "runner/temporal"], usesEntryPoints: true },
  {
    folders: ["coding/fix", "coding/pipelines", "coding/forge", "config", "doctor", "evals", "testing", "ui/report"],
    usesEntryPoints: true,
  },
  { folders: ["extensions", "memory", "skills", "supervisor"], usesEntryPoints: true },
  { folders: ["runner"] },
  { folders: ["agent", "graph"] },
  { folders: ["providers", "mcp", "stores", "workspace", "otel"] },
  { folders: ["runs"] },
  { folders: ["sessions"] },
  { folders: ["views"] },
  { folders: ["journal"] },
  { folders: ["core"] },
  { folders: ["util"] },
];
