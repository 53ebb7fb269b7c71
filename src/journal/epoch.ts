/**
 * A run's id is free again once the run is erased, while a slow process may still hold the old run's row or lease. So
 * each run counts its epochs from a random place, and what is meant for one run never fits another with its id.
 */

const PLACES = 2 ** 20;
const PLACES_APART = 2 ** 10;

export function firstEpoch(): number {
  const [random = 0] = crypto.getRandomValues(new Uint32Array(1));
  return (random % PLACES) * PLACES_APART + 1;
}

/** How often a run has changed hands since it was stored. The count starts over at 1,024. */
export function handoversOf({ epoch }: { readonly epoch: number }): number {
  return (epoch - 1) % PLACES_APART;
}
