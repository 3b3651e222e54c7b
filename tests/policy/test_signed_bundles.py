"""`policy build --signing-key`, a bundle server, and a real OPA sidecar that holds the public key."""

import asyncio
import gzip
import json
import socket
import sys

from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from chartgate.listening import listening
from chartgate.policy.bundle import PolicySource
from chartgate.policy.programs import find_opa
from chartgate.workbench.building import write_bundle
from tests.harness import TOKEN, code_of, eventually


def new_key(path):
    key = ec.generate_private_key(ec.SECP256R1())
    path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


async def test_only_a_bundle_signed_with_the_key_is_put_in_force(start, site, tmp_path):
    opa, output = await find_opa(), tmp_path / "bundle.tar.gz"
    public, _ = new_key(ours := tmp_path / "ours.pem"), new_key(theirs := tmp_path / "theirs.pem")

    def built(reason, key):
        site(f'deny_query contains "{reason}" if input.query.type == "Goal"')
        write_bundle(PolicySource(tmp_path / "policy").read(), opa, output, key, "ES256")
        return output.read_bytes()

    site('deny_query contains "first" if input.query.type == "Goal"')
    command = ["policy", "build", "policy", "--signing-key=ours.pem", "--signing-alg=es256"]
    assert (
        await (
            await asyncio.create_subprocess_exec(sys.executable, "-m", "chartgate", *command, cwd=tmp_path)
        ).wait()
        == 0
    )
    first = output.read_bytes()
    tampered = gzip.compress(gzip.decompress(first).replace(b'"first"', b'"false"'))
    offers, asked = asyncio.Queue(), []

    async def serve(_):
        asked.append(True)
        return web.Response(body=await offers.get(), content_type="application/vnd.openpolicyagent.bundles")

    async def offer(archive):
        """OPA asks again once it has dealt with an archive."""
        await eventually(lambda: asked)
        asked.clear()
        offers.put_nowait(archive)
        await eventually(lambda: asked)

    app = web.Application()
    app.router.add_get("/bundle.tar.gz", serve)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    async with listening(app, grace_s=0.01) as url:
        polling = {"long_polling_timeout_seconds": 30, "min_delay_seconds": 1, "max_delay_seconds": 1}
        config = {
            "services": {"bundles": {"url": url}},
            "keys": {"site": {"algorithm": "ES256", "key": public}},
            "bundles": {
                "chartgate": {"resource": "bundle.tar.gz", "signing": {"keyid": "site"}, "polling": polling}
            },
        }
        (tmp_path / "opa.json").write_text(json.dumps(config))
        (tmp_path / "token.json").write_text(json.dumps({"gateway": {"token": TOKEN}}))
        sidecar = await asyncio.create_subprocess_exec(
            *(opa, "run", "--server", f"--addr={address}", "--authentication=token", "--authorization=basic"),
            *("--skip-version-check", "--log-level=error", "--config-file=opa.json", "token.json"),
            cwd=tmp_path,
        )
        try:
            await offer(first)
            agent = await start(opa_url=f"http://{address}", opa_token=TOKEN)
            for archive in (tampered, built("unsigned", None), built("other_key", theirs)):
                await offer(archive)
                assert code_of(await agent.search("Goal")) == "first"
            await offer(built("second", ours))
            assert code_of(await agent.search("Goal")) == "second"
            assert code_of(await agent.search("Observation")) is None
        finally:
            sidecar.kill()
            await sidecar.wait()
