/** What signing in to a server needs. These types are our own, so that a user's compiler need not load the client's. */

type Eventually<T> = T | Promise<T>;
type Issuer = { issuer: string };

type Tokens = {
  access_token: string;
  token_type: string;
  id_token?: string | undefined;
  refresh_token?: string | undefined;
  expires_in?: number | undefined;
  scope?: string | undefined;
  issuer?: string | undefined;
};

type ClientInformation = {
  client_id: string;
  client_secret?: string | undefined;
  client_id_issued_at?: number | undefined;
  client_secret_expires_at?: number | undefined;
  issuer?: string | undefined;
};

type MetadataText =
  | "application_type"
  | "client_name"
  | "client_uri"
  | "jwks_uri"
  | "logo_uri"
  | "policy_uri"
  | "scope"
  | "software_id"
  | "software_statement"
  | "software_version"
  | "token_endpoint_auth_method"
  | "tos_uri";

/** The fields of RFC 7591. */
type ClientMetadata = { redirect_uris: string[]; jwks?: unknown } & {
  [Name in MetadataText]?: string | undefined;
} & { [Name in "contacts" | "grant_types" | "response_types"]?: string[] | undefined };

type DiscoveryState = {
  authorizationServerUrl: string;
  authorizationServerMetadata?: object;
  resourceMetadata?: object;
  resourceMetadataUrl?: string;
};

/** Any `OAuthClientProvider` of `@modelcontextprotocol/client` is one of these. That package documents each member. */
export interface McpAuthProvider {
  readonly redirectUrl: string | URL | undefined;
  readonly clientMetadata: ClientMetadata;
  clientInformation(context?: Issuer): Eventually<ClientInformation | undefined>;
  tokens(context?: Issuer): Eventually<Tokens | undefined>;
  saveTokens(tokens: Tokens, context?: Issuer): Eventually<void>;
  redirectToAuthorization(url: URL): Eventually<void>;
  saveCodeVerifier(verifier: string): Eventually<void>;
  codeVerifier(): Eventually<string>;

  clientMetadataUrl?: string;
  skipOfflineAccessConsentPrompt?: boolean;
  sdkLogger?: object;
  state?(): Eventually<string>;
  saveClientInformation?(information: ClientInformation, context?: Issuer): Eventually<void>;
  addClientAuthentication?(
    headers: Headers,
    form: URLSearchParams,
    url: string | URL,
    server?: object,
  ): Eventually<void>;
  dpop?(): Eventually<object | undefined>;
  validateResourceURL?(serverUrl: string | URL, resource?: string): Promise<URL | undefined>;
  scopeForRefresh?(tokens: Tokens): Eventually<string | undefined>;
  invalidateCredentials?(scope: "all" | "client" | "tokens" | "verifier" | "discovery"): Eventually<void>;
  prepareTokenRequest?(scope?: string): Eventually<URLSearchParams | undefined>;
  saveAuthorizationServerUrl?(url: string): Eventually<void>;
  authorizationServerUrl?(): Eventually<string | undefined>;
  saveResourceUrl?(url: string): Eventually<void>;
  resourceUrl?(): Eventually<string | undefined>;
  saveDiscoveryState?(state: DiscoveryState): Eventually<void>;
  discoveryState?(): Eventually<DiscoveryState | undefined>;
}
