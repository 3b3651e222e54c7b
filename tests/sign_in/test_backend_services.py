"""`chartgate key`, and signing in to the FHIR server with that key."""

import json

import pytest
from click.testing import CliRunner

from chartgate import Gateway
from chartgate.cli import main
from chartgate.errors import SetupError
from chartgate_sandbox.server import running_sandbox
from chartgate_sandbox.smart import RegisteredClient, SmartOptions
from tests.harness import code_of, ids
from tests.sign_in.hosted import RECORDS


def key(*arguments):
    return CliRunner().invoke(main, ["key", *map(str, arguments)])


@pytest.mark.parametrize("algorithm", ["RS384", "es384"])
async def test_only_the_registered_key_signs_in(settings, tmp_path, algorithm):
    jwks = json.loads(key(tmp_path / "ours", "--algorithm", algorithm).stdout)
    key(tmp_path / "other", "--algorithm", "ES384")
    smart = SmartOptions(clients=[RegisteredClient("gate", jwks=jwks)])

    async def search(name):
        client = {
            "fhir_client_id": "gate",
            "fhir_private_key": (tmp_path / name).read_text().replace("\n", "\r\n"),
        }
        async with Gateway(settings(fhir_url=url, fhir_key_id=jwks["keys"][0]["kid"], **client)) as gateway:
            return await gateway.call("fhir_search", resource_type="Observation")

    async with running_sandbox(RECORDS, smart=smart) as url:
        assert ids(await search("ours"), await search("ours")) == ["of-p"] * 2
        assert code_of(await search("other")) == "server_sign_in"
    assert jwks["keys"][0]["alg"] == algorithm.upper() and "d" not in jwks["keys"][0]


def test_the_key_is_private_and_never_replaced(tmp_path):
    made = key(path := tmp_path / "key.pem", "--algorithm", "ES384")
    assert path.stat().st_mode & 0o777 == 0o600
    assert "already holds an ES384 key" in key(path, "--algorithm", "RS384").stderr
    assert key(path).stdout == made.stdout
    assert "Cannot use" in key(tmp_path / "nowhere" / "key.pem", "--algorithm", "ES384").stderr


async def test_a_text_that_is_no_key_stops_start_up(settings):
    with pytest.raises(SetupError, match="fhir_private_key"):
        await Gateway(settings(fhir_client_id="gate", fhir_private_key='{"keys": []}')).__aenter__()
