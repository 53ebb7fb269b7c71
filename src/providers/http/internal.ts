/** Internal, and free to change. It is apart from the other helpers of providers because it needs Node. */
export { fetchThroughProxy } from "./proxy-fetch.ts";
