/** What a person has typed is kept in the tab's storage, so that it outlasts a change of view and a reload. */
import { useState } from "preact/hooks";

/** As `useState`. Setting `undefined` forgets the value, and gives `initial` again. */
export function useKept<T>(key: string, initial: T): [T, (value: T | undefined) => void] {
  const [, setChanges] = useState(0);
  const set = (value: T | undefined): void => {
    keep(key, value);
    setChanges((count) => count + 1);
  };
  return [kept<T>(key) ?? initial, set];
}

const inMemory = new Map<string, unknown>();

export function kept<T>(key: string): T | undefined {
  if (!inMemory.has(key))
    inMemory.set(
      key,
      withStorage((storage) => JSON.parse(storage.getItem(key) ?? "null")),
    );
  // Only `keep` writes under this key.
  return inMemory.get(key) as T | undefined;
}

function keep(key: string, value: unknown): void {
  inMemory.set(key, value);
  withStorage((storage) =>
    value === undefined ? storage.removeItem(key) : storage.setItem(key, JSON.stringify(value)),
  );
}

/** A storage that is full or denied leaves the value in memory. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}
