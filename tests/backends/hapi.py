"""A real, empty HAPI FHIR JPA server: the official image, else the jars from Maven Central."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import HttpWaitStrategy

from tests.backends.backend import (
    START_SECONDS,
    Backend,
    build_once,
    images_available,
    publish_on_loopback,
    run_tool,
    running_host,
)

IMAGE = os.environ.get("HAPI_IMAGE", "hapiproject/hapi:v8.10.0-3")
HOST = Path(__file__).parent / "hapi"
TARGET = HOST / "target"


@contextmanager
def running_hapi() -> Iterator[Backend]:
    with _from_image() if images_available(IMAGE) else _from_jars() as backend:
        yield backend


@contextmanager
def _from_image() -> Iterator[Backend]:
    container = (
        publish_on_loopback(DockerContainer(IMAGE), 8080)
        # The image's own MCP server has write tools, and is on by default.
        .with_env("spring.ai.mcp.server.enabled", "false")
        .waiting_for(HttpWaitStrategy(8080, "/fhir/metadata").with_startup_timeout(START_SECONDS))
    )
    with container:
        yield Backend(f"http://127.0.0.1:{container.get_exposed_port(8080)}/fhir", "container")


@contextmanager
def _from_jars() -> Iterator[Backend]:
    build_once(_build, sources=[HOST / "pom.xml", HOST / "HapiHost.java"], output=TARGET)
    java = [
        "java",
        # The server lives for minutes on few cores, where the optimizing compiler costs more than it saves.
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseParallelGC",
        "-Xms1g",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    ]
    with running_host(*java, "-cp", f"{TARGET}{os.pathsep}{_jars()}", "HapiHost") as url:
        yield Backend(url, "maven")


def _build() -> None:
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
    run_tool("mvn", "--batch-mode", "--quiet", goal, f"-Dmdep.outputFile={TARGET / 'jars'}", cwd=HOST)
    run_tool("javac", "-proc:none", "-cp", _jars(), "-d", TARGET, "HapiHost.java", cwd=HOST)


def _jars() -> str:
    return (TARGET / "jars").read_text()
