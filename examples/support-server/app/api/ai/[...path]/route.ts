import { handler } from "../../../../lib/server.ts";

export const GET = handler.fetch;
export const POST = handler.fetch;
export const DELETE = handler.fetch;
