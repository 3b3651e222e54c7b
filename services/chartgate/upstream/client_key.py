"""The gateway's private key for SMART Backend Services, and the assertions that it signs."""

import secrets
import time

from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import ECKey, RSAKey

from chartgate.errors import SetupError
from chartgate.fhir.exact_json import Json

# Five minutes is the most that a server accepts, and its clock may run behind.
ASSERTION_LIFE_S = 240


class ClientKey:
    def __init__(self, key: RSAKey | ECKey, key_id: str = "") -> None:
        self._key = key
        self.algorithm = "RS384" if isinstance(key, RSAKey) else "ES384"
        self.key_id = key_id or key.thumbprint()

    @classmethod
    def generate(cls, algorithm: str) -> "ClientKey":
        return cls(RSAKey.generate_key(3072) if algorithm == "RS384" else ECKey.generate_key("P-384"))

    @classmethod
    def from_pem(cls, pem: str, key_id: str = "") -> "ClientKey":
        for kind in (RSAKey, ECKey):
            try:
                key = kind.import_key(pem)
            except (JoseError, ValueError, TypeError):
                continue
            if key.is_private and (isinstance(key, RSAKey) or key.curve_name == "P-384"):
                return cls(key, key_id)
        raise SetupError(
            "Setting fhir_private_key: give an RSA or P-384 private key in PEM form, without a "
            "passphrase. `chartgate key` makes one."
        )

    @property
    def pem(self) -> bytes:
        return self._key.as_pem(private=True)

    @property
    def jwks(self) -> Json:
        """The public half, to register with the server."""
        about = {"kid": self.key_id, "alg": self.algorithm, "use": "sig"}
        return {"keys": [{**self._key.as_dict(private=False), **about}]}

    def assertion(self, client_id: str, token_url: str) -> dict[str, str]:
        """The form fields that authenticate one token request."""
        header = {"alg": self.algorithm, "kid": self.key_id, "typ": "JWT"}
        claims = {
            "iss": client_id,
            "sub": client_id,
            "aud": token_url,
            "jti": secrets.token_urlsafe(24),
            "exp": int(time.time()) + ASSERTION_LIFE_S,
        }
        return {
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": jwt.encode(header, claims, self._key, algorithms=[self.algorithm]),
        }
