"""The manifests, rendered. No cluster is involved: their containers' commands run here as plain processes."""

import json
import os
import re
import subprocess
from contextlib import AsyncExitStack
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from chartgate import Settings
from chartgate.cli.demo_tour import http_client
from chartgate.errors import SetupError
from chartgate.policy.programs import OPA_VERSION
from tests.harness import Agent, code_of, eventually, ids, observation
from tests.operation.scraping import get
from tests.sign_in.hosts import free_port
from tests.store.servers import Server, program

FOLDER = Path(__file__).parents[2] / "services/deploy/kubernetes"
COMPONENT = "app.kubernetes.io/component"


def printed(*command):
    return list(yaml.safe_load_all(subprocess.run(command, check=True, capture_output=True).stdout))


def rendered(name):
    return printed(program("kustomize"), "build", FOLDER / name)


@pytest.fixture(scope="module")
def objects():
    return rendered("example") + printed(FOLDER / "make-secrets")


def of_kind(objects, *kinds):
    return [item for item in objects if item["kind"] in kinds]


def pods(objects):
    return [item["spec"]["template"] for item in of_kind(objects, "StatefulSet", "Deployment")]


def containers(objects):
    return {
        container["name"]: (container, pod["spec"])
        for pod in pods(objects)
        for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    }


def data_of(objects, name):
    (found,) = [item for item in of_kind(objects, "ConfigMap", "Secret") if item["metadata"]["name"] == name]
    return found.get("data") or found.get("stringData", {})


def unpacked(objects, name, root, localize=str):
    """A container's arguments and environment, with its volumes written out below `root`."""
    container, pod = containers(objects)[name]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mount in container["volumeMounts"]:
        (folder := root / mount["mountPath"].lstrip("/")).mkdir(parents=True)
        volume = volumes.get(mount["name"], {})
        if source := volume.get("secret") or volume.get("configMap"):
            data = data_of(objects, source.get("secretName") or source["name"])
            for item in source.get("items") or [{"key": key, "path": key} for key in data]:
                (folder / item["path"]).write_text(localize(data[item["key"]]))
    mounts = "|".join(mount["mountPath"] for mount in container["volumeMounts"])

    def moved(text):
        return re.sub(rf"(^|=)(?={mounts})", rf"\1{root}", localize(text))

    variables = {}
    for source in container.get("envFrom", ()):
        variables |= data_of(objects, source["configMapRef"]["name"])
    variables |= {variable["name"]: variable["value"] for variable in container.get("env", ())}
    return list(map(moved, container["args"])), {key: moved(value) for key, value in variables.items()}


@pytest.mark.parametrize("version", ["1.30", "1.37"])
def test_every_object_fits_its_schema(objects, version):
    for item in objects:
        assert kubernetes_validate.validate(item, version, strict=True) == version
    misspelt = json.loads(
        json.dumps(of_kind(objects, "StatefulSet")[0]).replace("readinessProbe", "readyProbe")
    )
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, version, strict=True)


def test_every_container_is_confined_limited_and_probed(objects):
    assert containers(objects).keys() == {"gateway", "opa", "policy", "valkey"}
    for container, pod in containers(objects).values():
        assert pod["enableServiceLinks"] is pod["automountServiceAccountToken"] is False
        assert pod["securityContext"]["runAsNonRoot"]
        assert container["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}
        assert "livenessProbe" in container
    assert f":{OPA_VERSION}-" in containers(objects)["opa"][0]["image"]


def test_services_and_network_policies_select_real_pods_and_ports(objects):
    def selected(labels):
        (pod,) = [pod for pod in pods(objects) if labels.items() <= pod["metadata"]["labels"].items()]
        return {port["name"]: port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]}

    for service in of_kind(objects, "Service"):
        for port in service["spec"]["ports"]:
            assert selected(service["spec"]["selector"])[port["targetPort"]] == port["port"]
    policies = [item["spec"] for item in of_kind(objects, "NetworkPolicy")]
    guarded = {policy["podSelector"]["matchLabels"][COMPONENT] for policy in policies}
    assert guarded == {pod["metadata"]["labels"][COMPONENT] for pod in pods(objects)}
    for policy in policies:
        assert policy["policyTypes"] == ["Ingress", "Egress"]
        admitted = {port["port"] for rule in policy["ingress"] for port in rule["ports"]}
        assert admitted == set(selected(policy["podSelector"]["matchLabels"]).values())
        for rule in policy.get("egress", ()):
            if peer := rule["to"][0].get("podSelector"):
                assert rule["ports"][0]["port"] in selected(peer["matchLabels"]).values()


def test_the_gateway_accepts_the_example_and_not_the_bare_base(objects, tmp_path):
    _, variables = unpacked(objects, "gateway", tmp_path / "example")
    assert Settings.load(environ=variables).checked().valkey_url.endswith("@chartgate-valkey:6379")
    base = rendered("base")
    assert not of_kind(base, "Secret")
    _, variables = unpacked(base + of_kind(objects, "Secret"), "gateway", tmp_path / "base")
    with pytest.raises(SetupError, match="fhir_url is missing"):
        Settings.load(environ=variables).checked()


async def test_the_four_containers_work_together(objects, fhir, tmp_path):
    ports = {port: free_port() for port in ("6379", "8282", "8181", "8182", "8000", "9090")}

    def localize(text):
        text = re.sub(r"0\.0\.0\.0|chartgate-policy|chartgate-valkey", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(ports)})\b", lambda port: str(ports[port[0]]), text)
        return text.replace("https://fhir.example.org/r4", fhir.url)

    async def ready():
        return (await get(f"http://127.0.0.1:{ports['9090']}/readyz"))[0] == 200

    fhir.add({"resourceType": "Patient", "id": "example"}, *(observation(id_, "example") for id_ in "ab"))
    path = {"PATH": f"{Path(program('opa')).parent}{os.pathsep}{os.defpath}"}
    async with AsyncExitStack() as stack:
        # In the worst order: each starts before what it needs.
        for name, command, port in [
            ("gateway", "chartgate", "9090"),
            ("opa", "opa", "8182"),
            ("policy", "chartgate", "8282"),
            ("valkey", "valkey-server", "6379"),
        ]:
            arguments, variables = unpacked(objects, name, tmp_path / name, localize)
            log = tmp_path / f"{name}.log"
            await stack.enter_async_context(
                Server([program(command), *arguments], ports[port], log, path | variables)
            )
        await eventually(ready)
        token = data_of(objects, "chartgate-gateway")["token"]
        async with http_client(f"http://127.0.0.1:{ports['8000']}/mcp", token) as client:
            agent = Agent(client)
            assert ids(*await agent.pages(await agent.search("Observation", page_size=1))) == ["a", "b"]
            assert code_of(await agent.read("Patient", "q"))
    assert list((tmp_path / "gateway/var/lib/chartgate/audit").glob("*.jsonl"))
