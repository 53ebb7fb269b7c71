import { signInAs } from "../../lib/sign-in.ts";

export function GET(request: Request): Response {
  return signInAs(new URL(request.url).searchParams.get("as") ?? "");
}
