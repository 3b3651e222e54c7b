"""The report as one HTML page, with no script and nothing to fetch."""

import json
from collections.abc import Callable
from html import escape
from math import log

from chartgate_eval.report.figures import PASS_MARK, Figures, Report, verdict
from chartgate_eval.trails import Trail
from chartgate_eval.truth.questions import Question

_SHOWN_CHARACTERS = 3000
_CHARTS: dict[str, Callable[[Figures], float]] = {
    "Correct answers": lambda arm: arm.correct,
    "Answers with an invention": lambda arm: arm.invented,
    "Calls a question": lambda arm: arm.calls_per_question,
    "Median text a question, KB": lambda arm: arm.median_text_bytes / 1000,
    "Text in all, KB": lambda arm: arm.text_bytes / 1000,
    "On the wire in all, KB": lambda arm: arm.wire_bytes / 1000,
    "Median time a question, ms": lambda arm: arm.median_seconds * 1000,
}
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Chartgate evaluation</title><style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(19rem, 1fr)); gap: 1.5rem 2rem }
figure { margin: 0; display: grid; grid-template-columns: auto 1fr auto; gap: .25rem .6rem; align-items: center }
figcaption { grid-column: 1 / -1; font-weight: 600 }
figure span { white-space: nowrap } figure span:nth-of-type(even) { text-align: right }
.bar { height: .9rem; background: #8a93a0 } .own { background: #2f74d0 }
details { border-top: 1px solid #8884; padding: .4rem 0 } details details { margin-left: 1.2rem }
summary { cursor: pointer }
pre { white-space: pre-wrap; background: #8881; padding: .5rem; margin: .3rem 0; font-size: .85rem }
.good { color: light-dark(#17692f, #6fd08c) } .bad { color: light-dark(#b3261e, #ff8a80) }
</style><h1>Chartgate evaluation</h1>"""


def page(report: Report) -> str:
    about = " · ".join(f"{name}: {value}" for name, value in report.run.items())
    lines = [
        f"{arm.arm}: {arm.correct}/{arm.questions} correct, {arm.invented} with an invention: {verdict(arm)}"
        for arm in report.arms
    ]
    lines += [f"{arm.arm}: failed assertion: {name}" for arm in report.arms for name in arm.failed_assertions]
    lines += map(str, report.targets)
    return "\n".join(
        [
            _HEAD,
            _tag("p", about),
            _tag("p", f"A pass is {PASS_MARK} of 50 with nothing invented."),
            f"<ul>{''.join(_tag('li', line) for line in lines)}</ul>",
            '<h2>Arms</h2><div class="charts">',
            *(_chart(title, figure, report.arms) for title, figure in _CHARTS.items()),
            "</div><h2>Questions</h2>",
            *(
                _question(each, [t for t in report.trails if t.number == each.number])
                for each in report.questions
            ),
            "</html>",
        ]
    )


def _tag(name: str, text: object) -> str:
    return f"<{name}>{escape(str(text))}</{name}>"


def _chart(title: str, figure: Callable[[Figures], float], arms: list[Figures]) -> str:
    # A pasted bundle is a thousand times the size of a result, and would flatten every other bar.
    sizes = [figure(arm) for arm in arms if figure(arm)] or [1]
    least, most = min(sizes), max(sizes)
    logarithmic = most > 50 * least
    title += " (log scale)" * logarithmic

    def share(size: float) -> float:
        return log(3 * size / least, 3 * most / least) if logarithmic and size else size / most

    bars = (
        f'{_tag("span", arm.arm)}<div class="bar{" own" * arm.arm.startswith("chartgate")}" '
        f'style="width:{share(figure(arm)):.1%}"></div>'
        + _tag("span", f"{figure(arm):,.0f}" if figure(arm) >= 100 else f"{figure(arm):.3g}")
        for arm in arms
    )
    return f"<figure>{_tag('figcaption', title)}{''.join(bars)}</figure>"


def _mark(trail: Trail) -> str:
    good = trail.correct and not trail.invented
    words = ("correct" if trail.correct else "wrong") + (", invented" if trail.invented else "")
    return f'<b class="{"good" if good else "bad"}">{escape(trail.arm)}: {words}</b>'


def _question(question: Question, trails: list[Trail]) -> str:
    expected = "; ".join(question.expected) if isinstance(question.expected, list) else question.expected
    faults = " ".join(_mark(trail) for trail in trails if trail.invented or not trail.correct)
    return (
        f"<details><summary>{question.number}. {escape(question.text)} {faults}</summary>"
        + _tag(
            "p", f"Patient {question.patient}, on {question.today}. Expected: {expected or 'none on file'}"
        )
        + "".join(map(_trail, trails))
        + "</details>"
    )


def _trail(trail: Trail) -> str:
    parts = (
        [_tag("p", f"The bundle was pasted in: {trail.pasted_bytes:,} bytes.")] if trail.pasted_bytes else []
    )
    for call in trail.calls:
        cut = "… (the rest is in report.json)" if len(call.text) > _SHOWN_CHARACTERS else ""
        parts.append(_tag("code", f"{call.tool} {json.dumps(call.arguments, ensure_ascii=False)}"))
        parts.append(_tag("pre", call.text[:_SHOWN_CHARACTERS] + cut))
    parts.append(_tag("pre", trail.error or trail.answer))
    parts += [_tag("p", f"Invented {each.kind}: {each.said}") for each in trail.invented]
    figures = f"calls: {len(trail.calls)} · {trail.text_bytes:,} bytes · {trail.seconds * 1000:,.0f} ms"
    return f"<details><summary>{_mark(trail)} · {figures}</summary>{''.join(parts)}</details>"
