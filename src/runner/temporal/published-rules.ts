/** A client knows a program only by its key, so each worker tells the store what its programs redact. */
import type { Store } from "../../index.ts";
import { redactorsOf } from "../../agent/internal.ts";
import { rulesOf } from "../../core/internal.ts";
import type { Header } from "../../runs/internal.ts";

export async function publishRules(store: Store, programs: Readonly<Record<string, object>>): Promise<void> {
  for (const [key, program] of Object.entries(programs)) {
    await store.backend.putSetting(nameFor(key), JSON.stringify(rulesOf(redactorsOf(program)) ?? []));
  }
}

export async function publishedRules(store: Store, key: string): Promise<Header["redacts"]> {
  const rules: NonNullable<Header["redacts"]> = JSON.parse((await store.backend.setting(nameFor(key))) ?? "[]");
  return rules.length > 0 ? rules : undefined;
}

function nameFor(key: string): string {
  return `redacts:${JSON.stringify(key)}`;
}
