import { spawnSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { buildSync } from "esbuild";

rmSync("dist", { recursive: true, force: true });
const { status } = spawnSync("tsc", ["-p", "tsconfig.build.json"], {
  stdio: "inherit",
  shell: process.platform === "win32",
});
if (status !== 0) process.exit(1);
cpSync("src/pipelines/templates", "dist/pipelines/templates", { recursive: true });
buildSync({
  entryPoints: ["src/report/page/main.ts", "src/report/page/style.css"],
  outdir: "dist/assets/page",
  bundle: true,
  minify: true,
});
