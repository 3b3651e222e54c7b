"""The compose files, in a copy of the checkout, so that a developer's own stack, rules and .env stay out of it."""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

from testcontainers.compose import DockerCompose

from chartgate.cli.demo_tour import http_client
from tests.harness import Agent

ROOT = Path(__file__).parents[2]
FILES = "Dockerfile .dockerignore compose.yaml compose.medplum.yaml pyproject.toml requirements.txt README.md LICENSE NOTICE"


class Stack:
    def __init__(self, folder, *profiles, file="compose.yaml", **variables):
        self.folder = folder
        for name in FILES.split():
            shutil.copy(ROOT / name, folder)
        for name in ("services", "policies"):
            shutil.copytree(
                ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
            )
        (folder / "site-policy").mkdir()
        (folder / "site-policy").chmod(0o755)
        self.write_rules("")
        variables = {
            "COMPOSE_PROJECT_NAME": f"chartgate-test-{secrets.token_hex(4)}",
            "GATEWAY_IMAGE": "chartgate:test",
            "GATEWAY_PORT": 0,
            **variables,
        }
        settings = "".join(f"{name}={value}\n" for name, value in variables.items())
        (folder / ".env").write_text((ROOT / ".env.example").read_text() + settings)
        self.compose = DockerCompose(folder, compose_file_name=file, profiles=list(profiles), build=True)

    def run(self, *arguments, check=True, **shell):
        command = [*self.compose.docker_compose_command(), *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | shell, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stderr
        return done

    def config(self, **shell):
        return json.loads(self.run("config", "--format=json", **shell).stdout)

    def inspect(self, service):
        container = self.compose.get_container(service, include_all=True)
        return json.loads(subprocess.check_output(["docker", "inspect", container.ID]))[0]

    def inside(self, service, *command):
        return self.run("exec", "-T", service, *command).stdout.strip()

    def request(self, service, method, url, token=""):
        """The status and body that `service` gets for a request to another."""
        output = self.inside(service, "python", "-c", _REQUEST, method, url, token)
        status, _, body = output.partition(" ")
        return int(status), body

    def secret(self, name):
        return self.inside("gateway", "cat", f"/run/secrets/{name}")

    def write_rules(self, rules):
        path = self.folder / "site-policy/site.rego"
        path.write_text(f"package chartgate.site\n\n{rules}\n")
        path.chmod(0o644)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.compose.get_service_port('gateway', 8000)}/mcp"

    @asynccontextmanager
    async def agent(self):
        async with http_client(self.url, self.secret("token")) as client:
            yield Agent(client)


_REQUEST = """
import http.client, sys, urllib.parse
method, url, token = sys.argv[1:]
parts = urllib.parse.urlsplit(url)
connection = http.client.HTTPConnection(parts.netloc, timeout=10)
headers = {"Authorization": f"Bearer {token}"} if token else {}
connection.request(method, parts.path, None if method == "GET" else '{"input": {}}', headers)
response = connection.getresponse()
print(response.status, response.read().decode(errors="replace"))
"""
