/** The studio's views, by the first part of their links. */
import type { ComponentType } from "preact";
import type { About } from "../../server/internal.ts";
import type { Place } from "./place.ts";

export interface ViewProps {
  /** Without the view's own name. */
  readonly place: Place;
  readonly about: About;
}

export interface View {
  readonly name: string;
  readonly title: string;
  readonly component: ComponentType<ViewProps>;
  /** The tab that it belongs to, if it has none of its own. */
  readonly under?: string;
  /** Shown in its tab, such as a count. */
  readonly marker?: ComponentType;
}
