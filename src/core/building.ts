/** `next build` loads every route's module, with code that has not been released. That must touch no run and no store. */
export function isBuilding(): boolean {
  return globalThis.process?.env.NEXT_PHASE === "phase-production-build";
}
