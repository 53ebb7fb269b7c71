import { receiveInvoice } from "../../../lib/invoices.ts";
import { office } from "../../../lib/server.ts";

export function POST(request: Request): Promise<Response> {
  return receiveInvoice(request, office);
}
