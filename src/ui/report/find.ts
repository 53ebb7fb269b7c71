import { turnNumber } from "../../views/internal.ts";
import type { Item } from "./model.ts";

/** The items from the root down to the one with this key, or to the nearest around it if there is none. */
export function pathTo(root: Item, key: string): Item[] {
  const inner = root.children.find((child) => key === child.key || key.startsWith(`${child.key}/`));
  return inner ? [root, ...pathTo(inner, key)] : [root];
}

/** The last part of an item's key, such as `tool-2`. */
export function nameOf({ key }: Item): string {
  return key.slice(key.lastIndexOf("/") + 1);
}

export function childNamed(item: Item, name: string): Item | undefined {
  return item.children.find((child) => nameOf(child) === name);
}

/** An agent's turns, and nothing for any other item. */
export function turnsOf(item: Item): Item[] {
  return item.children.filter((child) => child.kind === "group" && turnNumber(nameOf(child)) !== undefined);
}

/** A turn has several if the server refused a request, and it was shortened and sent again. */
export function modelCallsOf(turn: Item): Item[] {
  return turn.children.filter(({ kind }) => kind === "model");
}
