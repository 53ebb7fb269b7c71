/** Internal, and free to change: retries, limits and the traits of models. */
export { Endpoint, type HttpProviderOptions } from "./http/endpoint.ts";
export { Limiter } from "./http/limiter.ts";
export { withRetries } from "./http/retry.ts";
export { traitsOf } from "./models.ts";
export { mapSchemas } from "./tool-schemas.ts";
