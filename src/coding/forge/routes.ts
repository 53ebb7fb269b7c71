/** Holds each call to GitHub's own description of its API. In a route, `~` stands for `/repos/{owner}/{repo}`. */
import type { Endpoints } from "@octokit/types";

type Short<Full> = Full extends `${infer Method} /repos/{owner}/{repo}${infer Rest}` ? `${Method} ~${Rest}` : Full;
type Routes = { [Full in keyof Endpoints as Short<Full>]: Endpoints[Full] };

export type Route = keyof Routes;

export type Fields<Name extends Route> = Omit<Routes[Name]["parameters"], "owner" | "repo">;

/** Only the names of its fields are trusted, as Gitea has the same routes with small differences. */
type Loose<Data> = { readonly [Field in keyof Data]?: unknown };

type Data<Name extends Route> = Routes[Name]["response"]["data"];

export type Reply<Name extends Route> = Loose<Data<Name>>;

/** One item of a list, which may be wrapped in an object. */
export type ListItem<Name extends Route> =
  Data<Name> extends readonly (infer Each)[] | { check_runs: readonly (infer Each)[] } ? Loose<Each> : never;
