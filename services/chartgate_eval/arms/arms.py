"""Starting each arm, and opening it for one question."""

import secrets
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from chartgate.errors import SetupError
from chartgate.gateway import Gateway
from chartgate.settings import Settings
from chartgate_eval.arms.fhir_server import FhirServer
from chartgate_eval.arms.session import Json, Reply, Session, Tool, mcp_session
from chartgate_eval.truth.questions import Question

Opener = Callable[[Question], AbstractAsyncContextManager[Session]]

_FHIR_GET = Tool(
    "fhir_get",
    "GET from a FHIR R4 server: a search such as Observation?patient=1&code=4548-4&_sort=-date&_count=1, "
    "a read such as Patient/1, or a Bundle's next link. _elements is supported.",
    {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)
_READING_TOOLS = ("get_capabilities", "search", "read")


@dataclass(frozen=True)
class Stage:
    server: FhirServer
    folder: Path
    policy_dir: Path | None = None


@asynccontextmanager
async def chartgate(stage: Stage, mode: str) -> AsyncIterator[Opener]:
    def settings(patient: str, **more: str) -> Settings:
        state = tempfile.mkdtemp(dir=stage.folder)
        return Settings(fhir_url=stage.server.url, patient=patient, state_dir=state, **more)  # type: ignore[arg-type]

    # This gateway answers nothing. It checks the policy and runs the OPA that the others share.
    async with Gateway(settings("nobody", policy_dir=str(stage.policy_dir or ""))) as host:
        opa = host.local_opa
        assert opa

        @asynccontextmanager
        async def opened(question: Question) -> AsyncIterator[Session]:
            token = secrets.token_urlsafe()
            own = settings(
                question.patient, now=question.today, token=token, opa_url=opa.url, opa_token=opa.token
            )
            async with (
                Gateway(own) as gateway,
                gateway.serve_http() as url,
                mcp_session(url, token=token, mode=mode) as session,
            ):
                yield session

        yield opened


@asynccontextmanager
async def bundle(stage: Stage) -> AsyncIterator[Opener]:
    @asynccontextmanager
    async def opened(question: Question) -> AsyncIterator[Session]:
        yield Session(pasted=stage.server.bundle_of(question.patient))

    yield opened


@asynccontextmanager
async def rest(stage: Stage) -> AsyncIterator[Opener]:
    base = stage.server.url
    async with aiohttp.ClientSession() as http:

        async def get(_: str, arguments: Json) -> Reply:
            # Whatever a model writes goes after the sandbox's base, so it can reach nothing else.
            path = str(arguments.get("path", "")).removeprefix(base).lstrip("/")
            async with http.get(f"{base}/{path}", allow_redirects=False) as response:
                body = await response.read()
            return Reply(body.decode(), len(body), not response.ok)

        @asynccontextmanager
        async def opened(question: Question) -> AsyncIterator[Session]:
            yield Session(get, [_FHIR_GET], _whose(question))

        yield opened


@asynccontextmanager
async def wso2(stage: Stage) -> AsyncIterator[Opener]:
    try:
        from chartgate_eval.bench import peer
        from chartgate_eval.bench.bench import Bench, BenchFailure
        from chartgate_eval.bench.processes import free_port, running
        from chartgate_eval.bench.records import Records
    except ModuleNotFoundError as error:
        raise SetupError(f"WSO2's arm needs {error.name}: pip install 'chartgate[eval]'") from None

    command, port = [await peer.install(), "--transport", "streamable-http"], free_port()
    variables = peer.variables(stage.server.url, port)

    @asynccontextmanager
    async def opened(question: Question) -> AsyncIterator[Session]:
        async with mcp_session(f"http://127.0.0.1:{port}/mcp/", mode="legacy") as session:
            session.tools = [tool for tool in session.tools if tool.name in _READING_TOOLS]
            session.instructions += f"\n{_whose(question)}"
            yield session

    bench = Bench(stage.folder, Records(None), match="", seconds=0, runs=0, scale=0, with_peer=True)
    try:
        async with running(bench, command, variables, port=port):
            yield opened
    except BenchFailure as failure:
        raise SetupError(str(failure)) from None


def _whose(question: Question) -> str:
    return f"The patient's id is {question.patient}."


ARMS: dict[str, Callable[[Stage], AbstractAsyncContextManager[Opener]]] = {
    "chartgate": lambda stage: chartgate(stage, "auto"),
    "chartgate-legacy": lambda stage: chartgate(stage, "legacy"),
    "bundle": bundle,
    "rest": rest,
    "wso2": wso2,
    "wso2-whole": wso2,
}
