/** Internal, and free to change: the client that the pipelines and the command are written on. */
export { findAccess, type GitHubApp, type ForgeOptions, secretsOfForges, whereabouts } from "./access.ts";
export { Forge, type Issue, type Pull } from "./forge.ts";
export { closeBlocks, fenced, postable } from "./markdown.ts";
export { mayWrite, type Writing } from "./people.ts";
export type { Reply, Review, ReviewThread } from "./reviews.ts";
export { parseRepository, parseTarget, type RepositoryName, repositoryUrl, type Whereabouts } from "./target.ts";
export { ForgeError } from "./api.ts";
