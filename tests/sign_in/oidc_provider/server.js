// An authorization server that is not ours. Arguments: port, "jwt" or "opaque", and a service client's JWKS.
import Provider from "oidc-provider";

const [port, accessTokenFormat, jwks] = process.argv.slice(2);
const service = { redirect_uris: [], response_types: [], grant_types: ["client_credentials"] };
const scope = "patient/*.rs system/*.read";

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    { ...service, client_id: "gateway", client_secret: "gateway secret+%" },
    { ...service, client_id: "backend", token_endpoint_auth_method: "private_key_jwt", jwks: JSON.parse(jwks) },
  ],
  scopes: ["openid", "offline_access", ...scope.split(" ")],
  enabledJWA: { clientAuthSigningAlgValues: ["RS384", "ES384"] },
  features: {
    clientCredentials: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ scope, audience, accessTokenFormat }),
    },
  },
  extraTokenClaims: (_, token) => ({ patient: token.accountId }),
});
provider.listen(port, "127.0.0.1", () => console.log("ready"));
