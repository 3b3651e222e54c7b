"""Tokens of a company's identity provider: JWTs by their signature, others by introspection."""

import hashlib
import math
import time
from collections import OrderedDict
from contextlib import suppress
from typing import Any

import jwt
import orjson

from chartgate.fhir import exact_json
from chartgate.fhir.exact_json import Json
from chartgate.identity.grant import Grant
from chartgate.identity.provider import Provider
from chartgate.identity.refusals import NothingGranted
from chartgate.settings import Settings

ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
# For a provider whose clock runs ahead. Expiry gets none.
CLOCK_SKEW_S = 60
# How long a verdict stands, and so how long a withdrawn key or a revoked token goes unnoticed.
JWT_VERDICT_S = 300
INTROSPECTION_VERDICT_S = 30
MAX_VERDICTS = 10_000


class CompanyTokens:
    def __init__(self, settings: Settings, provider: Provider) -> None:
        self._settings = settings
        self._provider = provider
        self._audience = settings.oidc_audience or settings.resource_url
        self._verdicts: OrderedDict[bytes, tuple[float, Grant]] = OrderedDict()

    async def grant_for(self, token: str) -> Grant | None:
        if not token.isascii():
            return None
        digest = hashlib.sha256(token.encode()).digest()
        if (verdict := self._verdicts.get(digest)) and time.time() < verdict[0]:
            return verdict[1]
        self._verdicts.pop(digest, None)
        try:
            header = jwt.get_unverified_header(token)
        except jwt.PyJWTError:
            claims, life_s = await self._introspected(token), INTROSPECTION_VERDICT_S
        else:
            claims, life_s = await self._verified(token, header), JWT_VERDICT_S
        # A token with `cnf` is good only with proof of a key, which a bearer header does not give.
        if claims is None or "cnf" in claims:
            return None
        expiry = claims.get("exp", math.inf)
        if type(expiry) not in (int, float) or expiry <= time.time():
            return None
        grant = self._grant(claims)
        self._verdicts[digest] = min(expiry, time.time() + life_s), grant
        if len(self._verdicts) > MAX_VERDICTS:
            self._verdicts.popitem(last=False)
        return grant

    async def _verified(self, token: str, header: Json) -> Json | None:
        if (algorithm := header.get("alg")) not in ALGORITHMS:
            return None
        for key in await self._provider.keys(header.get("kid")):
            if key.get("alg", algorithm) == algorithm:
                with suppress(jwt.PyJWTError, ValueError):
                    return jwt.decode(
                        token,
                        jwt.PyJWK(key, algorithm),
                        algorithms=[algorithm],
                        issuer=self._settings.oidc_issuer,
                        audience=self._audience,
                        leeway=CLOCK_SKEW_S,
                        options={"require": ["exp", "iss", "aud"]},
                    )
        return None

    async def _introspected(self, token: str) -> Json | None:
        if not self._settings.oidc_client_id:
            return None
        claims, issuer = await self._provider.introspect(token), self._settings.oidc_issuer
        audience = claims.get("aud")
        is_ours = (
            claims.get("active") is True
            and self._audience in (audience if isinstance(audience, list) else [audience])
            and claims.get("iss", issuer) == issuer
            and "refresh" not in f"{claims.get('token_type')} {claims.get('token_use')}".lower()
        )
        # Decimals arrive as their spelling, and `exp` may be one.
        return orjson.loads(exact_json.dumps(claims)) if is_ours else None

    def _grant(self, claims: Json) -> Grant:
        settings = self._settings
        caller = _claim(claims, settings.oidc_caller_claim)
        if caller is None and "sub" not in claims:  # A service's token need not have a subject.
            caller = claims.get("client_id")
        if type(caller) not in (str, int) or caller == "":
            raise NothingGranted("The token does not say who the caller is.")
        scope = _claim(claims, settings.oidc_scope_claim)
        scopes = scope.split() if isinstance(scope, str) else scope if isinstance(scope, list) else []
        return Grant.from_sign_in(
            settings,
            caller=f"oidc:{caller}",
            issuer=settings.oidc_issuer,
            patient=_claim(claims, settings.oidc_patient_claim),
            scopes=[scope for scope in scopes if isinstance(scope, str)],
            claims=claims,
        )


def _claim(claims: Any, name: str) -> Any:
    """The claim of that name, which may be a URL, or else the one at that dotted path."""
    if not isinstance(claims, dict):
        return None
    first, dot, rest = name.partition(".")
    return claims[name] if name in claims else _claim(claims.get(first), rest) if dot else None
