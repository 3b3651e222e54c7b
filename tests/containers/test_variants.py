"""Every variant as `docker compose config` resolves it. No container is started."""

import pytest

from chartgate import Settings
from tests.containers.stack import Stack

COMMON = {"gateway", "opa", "policy", "secrets"}
GRAPHS = {"prometheus", "grafana"}
MEDPLUM = {"medplum", "postgres", "redis", "seed"}
OWN_URL = "https://fhir.example.org/r4"
VARIANTS = {
    "default": ([], {}, {"hapi", "seed"}),
    "monitoring": (["monitoring"], {}, {"hapi", "seed"} | GRAPHS),
    "sandbox": (["sandbox"], {}, {"sandbox"}),
    "sandbox-monitoring": (["sandbox-monitoring"], {}, {"sandbox"} | GRAPHS),
    "own": ([], {"CHARTGATE_FHIR_URL": OWN_URL}, set()),
    "own-monitoring": (["monitoring"], {"CHARTGATE_FHIR_URL": OWN_URL}, GRAPHS),
    "medplum": ([], {"file": "compose.medplum.yaml"}, MEDPLUM),
    "medplum-monitoring": (["monitoring"], {"file": "compose.medplum.yaml"}, MEDPLUM | GRAPHS),
}


@pytest.fixture(scope="module", params=VARIANTS)
def variant(request, tmp_path_factory):
    profiles, options, extra_services = VARIANTS[request.param]
    return Stack(tmp_path_factory.mktemp("variant"), *profiles, **options).config(), extra_services


def gateway_settings(config):
    return {name: value for name, value in config["services"]["gateway"]["environment"].items() if value}


def test_services(variant):
    config, extra_services = variant
    assert set(config["services"]) == COMMON | extra_services


def test_only_mcp_and_grafana_are_published_and_on_loopback(variant):
    services = variant[0]["services"]
    published = {
        (name, port["host_ip"], port["target"])
        for name in services
        for port in services[name].get("ports", [])
    }
    grafana = {("grafana", "127.0.0.1", 3000)} if "grafana" in services else set()
    assert published == {("gateway", "127.0.0.1", 8000)} | grafana


def test_opa_has_no_way_out_and_two_neighbours(variant):
    services, networks = variant[0]["services"], variant[0]["networks"]
    shared = set(services["opa"]["networks"])
    neighbours = {name for name, service in services.items() if shared & set(service.get("networks", []))}
    assert neighbours == {"opa", "gateway", "policy"}
    assert all(networks[name]["internal"] for name in shared)


def test_a_service_sees_its_own_secrets_only(variant):
    for name, service in variant[0]["services"].items():
        mounts = [mount for mount in service.get("volumes", []) if mount["source"].endswith("-secrets")]
        if name != "secrets":
            assert all(mount["source"] == f"{name}-secrets" and mount["read_only"] for mount in mounts)


def test_hapis_own_mcp_server_is_off(tmp_path):
    environment = Stack(tmp_path).config()["services"]["hapi"]["environment"]
    assert environment["spring.ai.mcp.server.enabled"] == "false"


@pytest.mark.parametrize("place", [".env", "shell"])
@pytest.mark.parametrize(
    ("given", "patient"),
    [
        ({}, "patient-1"),
        ({"CHARTGATE_PATIENT": "patient-2"}, "patient-2"),
        ({"CHARTGATE_ACCESS": "clinician"}, None),
        ({"CHARTGATE_FHIR_URL": OWN_URL}, None),
        ({"CHARTGATE_FHIR_URL": OWN_URL, "CHARTGATE_PATIENT": "e63"}, "e63"),
    ],
)
def test_the_sample_patient_is_assumed_on_a_sample_server_only(tmp_path, place, given, patient):
    config = Stack(tmp_path, **given).config() if place == ".env" else Stack(tmp_path).config(**given)
    assert gateway_settings(config).get("CHARTGATE_PATIENT") == patient
    assert gateway_settings(config).items() >= given.items()


def test_no_setting_in_the_shell_is_passed_over(tmp_path):
    the_stacks_own = {"token", "secret", "opa_url", "opa_token", "state_dir", "policy_dir"}
    names = [f"CHARTGATE_{name.upper()}" for name in Settings.__struct_fields__ if name not in the_stacks_own]
    passed = gateway_settings(Stack(tmp_path).config(**dict.fromkeys(names, "given")))
    missing = [name for name in names if "given" not in passed.get(name, "")]
    assert not missing, "Add these to services/deploy/compose/settings.env"


@pytest.mark.parametrize("file", ["compose.yaml", "compose.medplum.yaml"])
def test_every_image_can_be_replaced(tmp_path, file):
    names = ["GATEWAY", "PYTHON", "OPA", "HAPI", "PROMETHEUS", "GRAFANA", "MEDPLUM", "POSTGRES", "REDIS"]
    mirrored = {f"{name}_IMAGE": f"mirror/{name.lower()}" for name in names}
    services = Stack(tmp_path, "monitoring", file=file).config(**mirrored)["services"]
    images = [service["image"] for service in services.values()] + list(
        services["gateway"]["build"]["args"].values()
    )
    assert set(images) <= set(mirrored.values())
