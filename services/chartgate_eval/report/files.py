"""What a run leaves in its folder."""

import secrets
from pathlib import Path

from chartgate_eval.report.figures import Report
from chartgate_eval.report.page import page
from chartgate_eval.trails import write_json


def write_report(report: Report, out: Path) -> None:
    write_json(out / "report.json", report)
    (out / "report.html").write_text(page(report), encoding="utf-8")


def write_blind(report: Report, out: Path) -> Path:
    """Answers in random order, without arm, agent or score; and apart from them, the key."""
    questions = {question.number: question for question in report.questions}
    trails = dict(sorted((secrets.token_hex(6), trail) for trail in report.trails))
    sheet = [
        {
            "item": item,
            "patient": questions[trail.number].patient,
            "today": questions[trail.number].today,
            "question": questions[trail.number].text,
            "answer": trail.answer,
            "correct": None,
            "invented": None,
        }
        for item, trail in trails.items()
    ]
    key = {
        item: {"arm": trail.arm, "number": trail.number, "correct": trail.correct, "invented": trail.invented}
        for item, trail in trails.items()
    }
    # A name of its own, so that no later export replaces a sheet that someone has filled in, or its key.
    name = f"blind-{secrets.token_hex(3)}"
    write_json(out / f"{name}.key.json", key)
    write_json(out / f"{name}.json", sheet)
    return out / f"{name}.json"
