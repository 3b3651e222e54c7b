"""Each arm's figures, and the targets of the scripted run."""

from statistics import median

from msgspec import Struct

from chartgate_eval.arms.session import Json
from chartgate_eval.trails import Trail
from chartgate_eval.truth.questions import COMBINED, SINGLE, Question

PASS_MARK = 47


class Figures(Struct, kw_only=True):
    arm: str
    protocol: str
    questions: int
    correct: int
    invented: int  # Answers with an invention.
    passed: bool | None  # None unless all questions were asked.
    failed_assertions: list[str]
    calls_per_question: float
    median_text_bytes: float
    text_bytes: int
    wire_bytes: int
    median_seconds: float
    tokens: int


class Target(Struct):
    name: str
    measured: float
    at_most: float

    def __str__(self) -> str:
        verdict = "met" if self.measured <= self.at_most else "not met"
        return f"{self.name}: {self.measured:,g}, against at most {self.at_most:,g}: {verdict}"


class Report(Struct):
    run: Json
    arms: list[Figures]
    targets: list[Target]
    questions: list[Question]
    trails: list[Trail]

    @property
    def succeeded(self) -> bool:
        """Baselines are there to compare with, and fail nothing. A script has no excuse for one miss."""
        own = [arm for arm in self.arms if arm.arm.startswith("chartgate")]
        if self.run["agent"] == "scripted":
            return all(a.correct == a.questions and not (a.invented or a.failed_assertions) for a in own)
        return all(arm.passed is not False for arm in own)


def report_of(run: Json, questions: list[Question], trails: list[Trail]) -> Report:
    names = dict.fromkeys(trail.arm for trail in trails)
    arms = {name: _figures([trail for trail in trails if trail.arm == name]) for name in names}
    return Report(
        run, list(arms.values()), _targets(arms) if run["agent"] == "scripted" else [], questions, trails
    )


def _figures(trails: list[Trail]) -> Figures:
    correct, invented = sum(trail.correct for trail in trails), sum(bool(trail.invented) for trail in trails)
    return Figures(
        arm=trails[0].arm,
        protocol=trails[0].protocol,
        questions=len(trails),
        correct=correct,
        invented=invented,
        passed=correct >= PASS_MARK and not invented if len(trails) == SINGLE + COMBINED else None,
        failed_assertions=[
            f"{name} (question {t.number})" for t in trails for name, held in t.assertions.items() if not held
        ],
        calls_per_question=round(sum(len(trail.calls) for trail in trails) / len(trails), 2),
        median_text_bytes=median(trail.text_bytes for trail in trails),
        text_bytes=sum(trail.text_bytes for trail in trails),
        wire_bytes=sum(trail.wire_bytes for trail in trails),
        median_seconds=round(median(trail.seconds for trail in trails), 4),
        tokens=sum(trail.tokens for trail in trails),
    )


def _targets(arms: dict[str, Figures]) -> list[Target]:
    if not (own := arms.get("chartgate")):
        return []
    return [
        Target("Calls a question", own.calls_per_question, 1.2),
        Target("Median bytes of text", own.median_text_bytes, 2000),
        *(
            Target(f"Share of {name}'s text", round(own.text_bytes / peer.text_bytes, 3), 0.1)
            for name, peer in arms.items()
            if name.startswith("wso2") and peer.text_bytes
        ),
    ]


def verdict(arm: Figures) -> str:
    return "too few questions to pass" if arm.passed is None else "pass" if arm.passed else "fail"
