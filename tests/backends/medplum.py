"""An empty Medplum project: the official image, else Medplum's own router from npm."""

import os
import secrets
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from socket import create_server

from testcontainers.core.container import DockerContainer
from testcontainers.core.network import Network
from testcontainers.core.wait_strategies import ExecWaitStrategy

from chartgate_sandbox.seed_client import Credentials
from chartgate_sandbox.seed_medplum import set_up_medplum
from tests.backends.backend import (
    START_SECONDS,
    Backend,
    build_once,
    images_available,
    publish_on_loopback,
    run_tool,
    running_host,
)

IMAGE = os.environ.get("MEDPLUM_IMAGE", "medplum/medplum-server:5.2.15")
POSTGRES_IMAGE = os.environ.get("POSTGRES_IMAGE", "postgres:16")
REDIS_IMAGE = os.environ.get("REDIS_IMAGE", "redis:7")
HOST = Path(__file__).parent / "medplum"


@contextmanager
def running_medplum() -> Iterator[Backend]:
    with _from_images() if images_available(IMAGE, POSTGRES_IMAGE, REDIS_IMAGE) else _from_npm() as backend:
        yield backend


@contextmanager
def _from_images() -> Iterator[Backend]:
    # Next links are made from BASE_URL, so the port must be known before the start.
    with create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    root = f"http://127.0.0.1:{port}/"
    password = secrets.token_hex()
    admin = Credentials(f"{root}oauth2/token", str(uuid.uuid4()), secrets.token_hex())
    settings = {
        "PORT": "8103",
        "BASE_URL": root,
        "APP_BASE_URL": root,
        "STORAGE_BASE_URL": f"{root}storage/",
        "BINARY_STORAGE": "file:./binary/",
        "SUPPORT_EMAIL": "support@example.com",
        "DATABASE_HOST": "postgres",
        "DATABASE_PORT": "5432",
        "DATABASE_DBNAME": "medplum",
        "DATABASE_USERNAME": "medplum",
        "DATABASE_PASSWORD": password,
        "REDIS_HOST": "redis",
        "REDIS_PORT": "6379",
        "REDIS_PASSWORD": password,
        "DEFAULT_SUPER_ADMIN_PASSWORD": secrets.token_hex(16),
        "DEFAULT_SUPER_ADMIN_CLIENT_ID": admin.client_id,
        "DEFAULT_SUPER_ADMIN_CLIENT_SECRET": admin.client_secret,
        "DEFAULT_FHIR_QUOTA": "100000000",
    }
    with (
        Network() as network,
        DockerContainer(POSTGRES_IMAGE, network=network, network_aliases=["postgres"])
        .with_envs(POSTGRES_USER="medplum", POSTGRES_PASSWORD=password)
        .waiting_for(ExecWaitStrategy(["pg_isready", "--host", "127.0.0.1"])),
        DockerContainer(REDIS_IMAGE, network=network, network_aliases=["redis"]).with_command(
            ["redis-server", "--requirepass", password]
        ),
        publish_on_loopback(DockerContainer(IMAGE, network=network), 8103, port)
        .with_command(["env"])
        .with_envs(**{f"MEDPLUM_{name}": value for name, value in settings.items()}),
    ):
        url = f"{root}fhir/R4"
        yield Backend(url, "container", set_up_medplum(url, admin, wait_s=START_SECONDS))


@contextmanager
def _from_npm() -> Iterator[Backend]:
    build_once(
        lambda: run_tool("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", cwd=HOST),
        sources=[HOST / "package-lock.json"],
        output=HOST / "node_modules",
    )
    client_id, secret = str(uuid.uuid4()), secrets.token_hex()
    env = os.environ | {"HOST_CLIENT": f"{client_id}:{secret}"}
    # @medplum/core needs a global WebSocket, which Node 20 has only behind this flag.
    with running_host("node", "--experimental-websocket", HOST / "host.js", env=env) as url:
        yield Backend(url, "npm", Credentials(url.replace("/fhir/R4", "/oauth2/token"), client_id, secret))
