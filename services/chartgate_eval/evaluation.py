"""One run: load the cohort, draw the questions, put them to the agent in each arm, and score the answers."""

import hashlib
import tempfile
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import msgspec
from tqdm import tqdm

from chartgate.errors import SetupError
from chartgate_eval.agents.assertions import assertions
from chartgate_eval.agents.models import PROVIDERS, Model
from chartgate_eval.agents.scripted import scripted
from chartgate_eval.arms.arms import ARMS, Opener, Stage
from chartgate_eval.arms.fhir_server import fhir_server
from chartgate_eval.report.figures import Report, report_of
from chartgate_eval.trails import Trail, Trails
from chartgate_eval.truth.correctness import is_correct
from chartgate_eval.truth.invention import Evidence, clinical_terms
from chartgate_eval.truth.questions import Question, draw_questions
from chartgate_sandbox.cohort import Cohort
from chartgate_sandbox.database import Database
from chartgate_sandbox.manifest.file import Patient, beside, sample, write_manifest

GENERATED_PATIENTS = 40
SAMPLED_PATIENTS = 200


@dataclass(frozen=True, kw_only=True)
class Options:
    out: Path
    data: Path | None = None
    agent: str = "scripted"
    arms: Sequence[str] = ("chartgate",)
    seed: int = 1
    limit: int | None = None
    policy_dir: Path | None = None
    base_url: str | None = None
    max_turns: int = 12
    max_tokens: int = 4096


async def evaluate(options: Options) -> Report:
    async with AsyncExitStack() as stack:
        if model := _model(options):
            stack.push_async_callback(model.close)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="chartgate-eval-")))
        database, manifest = _cohort(options, folder)
        stack.enter_context(closing(database))
        patients = sample(manifest, SAMPLED_PATIENTS, options.seed)
        questions = await draw_questions(patients, options.seed)
        run = _about(options, questions)
        trails = Trails(options.out, run)
        questions = questions[: options.limit]
        stage = Stage(await stack.enter_async_context(fhir_server(database)), folder, options.policy_dir)
        asking = _Asking(stage, model, patients)
        done = [trail for arm in options.arms for trail in await asking.all(arm, questions, trails)]
    return report_of(run | {"version": version("chartgate")}, questions, done)


class _Asking:
    def __init__(self, stage: Stage, model: Model | None, patients: list[Patient]) -> None:
        self._stage, self._model = stage, model
        self._patients = {patient.id: patient for patient in patients}
        self._terms = clinical_terms(patients)
        self._evidence: dict[int, Evidence] = {}

    async def all(self, arm: str, questions: list[Question], trails: Trails) -> list[Trail]:
        done = []
        async with ARMS[arm](self._stage) as opened:
            for question in tqdm(questions, desc=arm, unit=" questions", disable=None, leave=False):
                trail = trails.get(arm, question.number) or await self._one(arm, opened, question)
                self._score(question, trail)
                trails.put(trail)
                done.append(trail)
        return done

    async def _one(self, arm: str, opened: Opener, question: Question) -> Trail:
        server, held = self._stage.server, {}
        server.requests.clear()
        failure = None
        async with opened(question) as session:
            started = time.perf_counter()
            try:
                said = await (self._model.answer if self._model else scripted)(arm, question, session)
            except SetupError as error:
                failure = error  # Raised in here, the MCP client would wrap it in exception groups.
            seconds = time.perf_counter() - started
            if not self._model and arm.startswith("chartgate"):
                stranger = next((key for key in self._patients if key != question.patient), "somebody-else")
                held = await assertions(
                    question, said, session, server, self._patients[question.patient], stranger
                )
        if failure:
            raise failure
        return Trail(
            arm=arm,
            number=question.number,
            answer=said.text,
            error=said.error,
            cited=sorted(said.cited),
            calls=session.calls,
            pasted_bytes=len(session.pasted.encode()),
            seconds=seconds,
            tokens=said.tokens,
            protocol=session.protocol,
            transcript=list(said.transcript),
            assertions=held,
        )

    def _score(self, question: Question, trail: Trail) -> None:
        if question.number not in self._evidence:
            self._evidence[question.number] = Evidence(
                self._patients[question.patient], question, self._terms
            )
        trail.correct = is_correct(question, trail.answer)
        trail.invented = self._evidence[question.number].inventions(trail.answer)


def _model(options: Options) -> Model | None:
    if options.agent == "scripted":
        return None
    provider, _, name = options.agent.partition(":")
    if provider not in PROVIDERS or not name:
        raise SetupError("--agent is scripted, anthropic:MODEL or openai:MODEL.")
    if "wso2-whole" in options.arms:
        raise SetupError("The arm wso2-whole is a scripted plan. A model makes its own: use wso2.")
    return PROVIDERS[provider](
        name, options.base_url, max_turns=options.max_turns, max_tokens=options.max_tokens
    )


def _cohort(options: Options, folder: Path) -> tuple[Database, Path]:
    if options.data and options.data.suffix.lower() == ".db":
        if not beside(options.data).exists():
            raise SetupError(
                f"{beside(options.data)} is missing. `chartgate seed --to FILE.db` writes both files."
            )
        return Database.open(options.data), beside(options.data)
    cohort = (
        Cohort(options.data) if options.data else Cohort.generated(GENERATED_PATIENTS, options.seed, folder)
    )
    database, manifest = cohort.load(), folder / "manifest.ndjson.gz"
    write_manifest(cohort.files, manifest)
    return database, manifest


def _about(options: Options, questions: list[Question]) -> dict[str, object]:
    rules = sorted(options.policy_dir.rglob("*")) if options.policy_dir else []
    policy = [file.read_bytes() for file in rules if file.is_file()]
    return {
        "agent": options.agent,
        "seed": options.seed,
        "data": options.data.resolve().name if options.data else f"{GENERATED_PATIENTS} generated patients",
        "questions": _digest(questions),
        "policy": _digest(policy) if policy else "shipped",
    } | (
        {}
        if options.agent == "scripted"
        else {"max_turns": options.max_turns, "max_tokens": options.max_tokens}
    )


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]
