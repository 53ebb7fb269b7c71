/** Keeps a change from deciding how it is judged. */
import { Workspace } from "../../workspace/internal.ts";
import {
  addedSuppression,
  checksIn,
  isCheckConfig,
  isManifest,
  isTest,
  Project,
  withBaseChecks,
} from "../fix/internal.ts";
import type { Checkout } from "./checkout.ts";

/** The work as a commit in which the checks are configured as in `trusted`, and the paths in which that differs from the work. */
export async function withBaseConfig(
  checkout: Checkout,
  { trusted, commands }: { trusted: string; commands: readonly string[] },
): Promise<{ commit: string; paths: string[] }> {
  const { repository, worktree, head } = checkout;
  const changes = await repository.changes(trusted, head);
  const workspace = new Workspace(worktree.root);
  const scripts = await checkout.at(trusted, async () => {
    const project = new Project(workspace, workspace.root);
    return commands.flatMap((command) => checksIn(project, command));
  });
  const whole = changes
    .map(({ path }) => path)
    .filter((path) => isCheckConfig(path) || (scripts.includes(path) && !isTestCase(path)));
  const manifests = new Map<string, string>();
  for (const { path, status } of changes) {
    if (status !== "modified" || !isManifest(path)) continue;
    const restored = await withBaseChecks(
      path,
      String((await repository.read(trusted, path)) ?? ""),
      String((await repository.read(head, path)) ?? ""),
    );
    if (restored !== undefined) manifests.set(path, restored);
  }
  const paths = [...whole, ...manifests.keys()];
  if (paths.length === 0) return { commit: head, paths };
  const mixed = await repository.mix(head, { source: trusted, paths: whole });
  const commit = await checkout.at(mixed, () => {
    for (const [path, content] of manifests) workspace.write(path, Buffer.from(content));
    return worktree.snapshot(mixed);
  });
  return { commit, paths };
}

/** A command may name the tests that it runs. Those may grow, unlike a script that runs them. */
function isTestCase(path: string): boolean {
  return isTest(path) && !/(^|\/)(run[^/]*|test\.sh)$/.test(path);
}

/** Why the work does not count, if it turns a check off in the source. */
export async function suppressionIn({ repository, head }: Checkout, trusted: string): Promise<string | undefined> {
  for (const { path, status } of await repository.changes(trusted, head)) {
    if (status === "deleted" || isTest(path) || /\.(mdx?|rst|txt)$/.test(path)) continue;
    const added = addedSuppression(
      String((await repository.read(trusted, path)) ?? ""),
      String((await repository.read(head, path)) ?? ""),
    );
    if (added) return `It adds ${added} to ${path}, which hides a failure and does not fix it.`;
  }
  return undefined;
}
