"""The gateway's private key for SMART Backend Services, and the assertions that it signs."""

import hashlib
import secrets
import time
from contextlib import suppress

import jwt
import orjson
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt.utils import base64url_encode

from chartgate.errors import SetupError
from chartgate.fhir.exact_json import Json

# Five minutes is the most that a server accepts, and its clock may run behind.
ASSERTION_LIFE_S = 240
# In the order in which RFC 7638 hashes them.
_THUMBPRINT_MEMBERS = ("crv", "e", "kty", "n", "x", "y")


class ClientKey:
    def __init__(self, key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey, key_id: str = "") -> None:
        self._key = key
        self.algorithm = "RS384" if isinstance(key, rsa.RSAPrivateKey) else "ES384"
        jwk = jwt.get_algorithm_by_name(self.algorithm).to_jwk(key.public_key(), as_dict=True)
        self._public = {name: jwk[name] for name in _THUMBPRINT_MEMBERS if name in jwk}
        self.key_id = key_id or base64url_encode(hashlib.sha256(orjson.dumps(self._public)).digest()).decode()

    @classmethod
    def generate(cls, algorithm: str) -> "ClientKey":
        if algorithm == "RS384":
            return cls(rsa.generate_private_key(public_exponent=65537, key_size=3072))
        return cls(ec.generate_private_key(ec.SECP384R1()))

    @classmethod
    def from_pem(cls, pem: str, key_id: str = "") -> "ClientKey":
        with suppress(ValueError, TypeError, UnsupportedAlgorithm):
            key = serialization.load_pem_private_key(pem.encode(), password=None)
            if isinstance(key, rsa.RSAPrivateKey) or (
                isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP384R1)
            ):
                return cls(key, key_id)
        raise SetupError(
            "Setting fhir_private_key: give an RSA or P-384 private key in PEM form, without a "
            "passphrase. `chartgate key` makes one."
        )

    @property
    def pem(self) -> bytes:
        return self._key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )

    @property
    def jwks(self) -> Json:
        """The public half, to register with the server."""
        about = {"kid": self.key_id, "alg": self.algorithm, "use": "sig"}
        return {"keys": [self._public | about]}

    def assertion(self, client_id: str, token_url: str) -> dict[str, str]:
        """The form fields that authenticate one token request."""
        claims = {
            "iss": client_id,
            "sub": client_id,
            "aud": token_url,
            "jti": secrets.token_urlsafe(24),
            "exp": int(time.time()) + ASSERTION_LIFE_S,
        }
        return {
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": jwt.encode(claims, self._key, self.algorithm, {"kid": self.key_id}),
        }
