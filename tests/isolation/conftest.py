import pytest

from tests.harness import StubServer, held, running_opa
from tests.isolation import oracle
from tests.isolation.charts import both_charts
from tests.isolation.doors import open_doors

SITE_RULES = """package chartgate.site

deny_query contains "not_on_panel" if not _may_read

_may_read if input.caller.access == "patient"

_may_read if input.query.interaction == "metadata"

_may_read if [input.caller.id, input.patient] == ["oidc:ann", "p"]

deny_find contains "not_on_staff" if not input.caller.id == "oidc:ann"

deny_record contains {"index": i, "reason": "hiv_test"} if {
	some i, record in input.records
	"http://loinc.org|7917-8" in record.codes
}

allow_documents := true

hide_tool contains name if some name in input.caller.claims.hidden
"""


@pytest.fixture(scope="session")
async def site_opa(tmp_path_factory):
    async with running_opa(tmp_path_factory.mktemp("site"), SITE_RULES) as process:
        yield process


@pytest.fixture(scope="package")
async def shared_doors(tmp_path_factory, opa, site_opa):
    async with held(open_doors(StubServer(), tmp_path_factory.mktemp("doors"), opa, site_opa)) as doors:
        yield doors


@pytest.fixture
def doors(shared_doors):
    """The server holds both charts, and ignores every filter."""
    fhir = shared_doors.fhir
    fhir.records.clear()
    fhir._scripts.clear()
    fhir.page_size = 1000
    fhir.add(*both_charts())
    return shared_doors


@pytest.fixture(scope="module")
async def clean_side_output(shared_doors):
    """After a module's cases, their logs, audit records and metrics are searched too."""
    yield
    output = await shared_doors.side_output()
    assert "Call" in output["log"] and "released" in output["audit"] and "chartgate_" in output["metrics"]
    for text in output.values():
        assert not oracle.leaks(text)
        assert "ownword" not in text and "own-" not in text
