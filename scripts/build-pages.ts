// Bundles the run's page and the studio. Run alone, it builds only those, which is quick.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const PAGES = {
  page: ["src/ui/report/page/main.tsx", "src/ui/report/page/style.css"],
  studio: ["src/ui/studio/main.tsx", "src/ui/studio/style.css"],
};

/** Gives the files that went into them. */
export function buildPages(): string[] {
  return Object.entries(PAGES).flatMap(([name, entryPoints]) => {
    const { metafile } = buildSync({
      entryPoints,
      outdir: `.tmp/pages/${name}`,
      bundle: true,
      minify: true,
      metafile: true,
      // The pages use nothing of `core` that reads it.
      logOverride: { "empty-import-meta": "silent" },
    });
    const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
    return inputs.map((path) => resolve(path));
  });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) buildPages();
