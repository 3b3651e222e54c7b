"""What it costs to check a token that was seen before."""

import time
from collections.abc import AsyncIterator
from statistics import median

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa

from chartgate.identity.company import CompanyTokens
from chartgate.identity.provider import Provider
from chartgate.identity.sessions import Sessions
from chartgate.identity.smart import SignIn, SmartClient
from chartgate.identity.vault import Vault
from chartgate.listening import listening
from chartgate.server.door import Authenticate
from chartgate.settings import MIB, Settings
from chartgate.store.memory import MemoryStore
from chartgate.upstream.transport import Transport
from chartgate_eval.bench.bench import Bench, BenchFailure
from chartgate_eval.bench.tables import Row, table

CHECKS = 2000


async def run(bench: Bench) -> AsyncIterator[str]:
    key, app = rsa.generate_private_key(65537, 2048), web.Application()

    async def metadata_and_keys(_: web.Request) -> web.Response:
        public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)
        return web.json_response({"issuer": issuer, "jwks_uri": f"{issuer}/keys", "keys": [public]})

    app.router.add_get("/{path:.*}", metadata_and_keys)
    async with listening(app, grace_s=0.1) as issuer:
        settings, now = Settings(oidc_issuer=issuer, oidc_audience="gateway"), time.time()
        transport = Transport(settings)
        claims = {"iss": issuer, "aud": "gateway", "exp": now + 600, "sub": "a", "patient": "p"}
        signed = jwt.encode(claims | {"scope": "patient/*.rs"}, key, "RS256")
        company = CompanyTokens(settings, Provider(settings, transport.send))
        vault = Vault(MemoryStore(MIB), b"bench", "bench")
        sessions = Sessions(settings, vault, SmartClient(settings, transport.send))
        upstream = SignIn(
            access_token=signed,
            refresh_token="r",
            issued_at=now,
            expires_at=now + 600,
            scopes=("openid", "fhirUser", "launch/patient", "offline_access", "patient/*.rs"),
            patient="p",
            caller="a",
            claims={},
        )
        hosted = await sessions.issue(await sessions.open("session", "client", upstream))
        rows: list[Row] = [
            ["A provider's JWT", await _microseconds(company.grant_for, signed)],
            ["Hosted, in memory", await _microseconds(sessions.grant_for, hosted.access)],
        ]
        await transport.close()
    yield f"From a token seen before to its grant, in process. Medians of {CHECKS} checks."
    yield table(["Token", "Microseconds"], rows)


async def _microseconds(check: Authenticate, token: str) -> float:
    times = []
    for _ in range(CHECKS):
        started = time.perf_counter()
        if not ((grant := await check(token)) and grant.key and grant.facts):
            raise BenchFailure("A valid token was refused.")
        times.append(time.perf_counter() - started)
    return median(times) * 1e6
