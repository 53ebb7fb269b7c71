/** The protocol's messages for asking a user something. These types are our own, so that a user's compiler need not load the client's. */

type Field<Value> = { title?: string | undefined; description?: string | undefined; default?: Value | undefined };
type Choice = { const: string; title: string };
type ListField = Field<string[]> & { type: "array"; minItems?: number | undefined; maxItems?: number | undefined };
type TextField = Field<string> & { type: "string" };

type FormField =
  | (TextField & { enum: string[]; enumNames?: string[] | undefined })
  | (TextField & { oneOf: Choice[] })
  | (TextField & {
      minLength?: number | undefined;
      maxLength?: number | undefined;
      format?: "date" | "date-time" | "email" | "uri" | undefined;
    })
  | (ListField & { items: { type: "string"; enum: string[] } })
  | (ListField & { items: { anyOf: Choice[] } })
  | (Field<boolean> & { type: "boolean" })
  | (Field<number> & { type: "integer" | "number"; minimum?: number | undefined; maximum?: number | undefined });

type Form = {
  [keyword: string]: unknown;
  type: "object";
  properties: Record<string, FormField>;
  required?: string[] | undefined;
};

type Request = {
  message: string;
  task?: { ttl?: number | undefined } | undefined;
  _meta?: { [key: string]: unknown; progressToken?: string | number | undefined } | undefined;
};

/** A server's request: a form to fill in, or a page to visit. */
export type ElicitRequest =
  | (Request & { mode?: "form" | undefined; requestedSchema: Form })
  | (Request & { mode: "url"; elicitationId: string; url: string });

export type ElicitResult = {
  [key: string]: unknown;
  action: "accept" | "cancel" | "decline";
  content?: Record<string, string | number | boolean | string[]> | undefined;
};
