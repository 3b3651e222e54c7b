"""`chartgate eval`."""

from pathlib import Path
from typing import Any

import click

from chartgate.cli.options import run

_BASELINES = ("bundle", "rest", "wso2")


@click.command()
@click.option(
    "--data",
    type=click.Path(exists=True, path_type=Path),
    help="Bundles or NDJSON, or a FILE.db from `chartgate seed` [default: 40 generated patients].",
)
@click.option(
    "--agent", default="scripted", show_default=True, help="scripted, anthropic:MODEL or openai:MODEL."
)
@click.option("--base-url", metavar="URL", help="The model's endpoint, if not the provider's own.")
@click.option(
    "--arm",
    "arms",
    multiple=True,
    type=click.Choice(["chartgate", "chartgate-legacy", *_BASELINES, "wso2-whole"], case_sensitive=False),
    help="How the agent gets the chart. Repeatable [default: chartgate; if scripted, in both protocol eras].",
)
@click.option("--baselines", is_flag=True, help="Add the arms bundle, rest and wso2.")
@click.option(
    "--policy-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Site rules, loaded beside the shipped policy.",
)
@click.option("--seed", default=1, show_default=True, help="Which questions are drawn.")
@click.option("--limit", type=click.IntRange(1, 50), help="Ask only the first so many questions.")
@click.option("--max-turns", type=click.IntRange(1), default=12, show_default=True, help="For one question.")
@click.option("--max-tokens", type=click.IntRange(1), default=4096, show_default=True, help="For one turn.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="chartgate-eval",
    show_default=True,
    help="The folder for reports and transcripts. A model's run goes on from what is there.",
)
@click.option("--blind", is_flag=True, help="Also export the answers for a blind second review.")
def eval(arms: tuple[str, ...], baselines: bool, blind: bool, **given: Any) -> None:
    """Ask 50 questions about a cohort, and score the answers for correctness and for invented facts.

    With a model, records go to its endpoint. Exits with 1 if a Chartgate arm fails.
    """
    from chartgate_eval.evaluation import Options, evaluate
    from chartgate_eval.report.figures import verdict
    from chartgate_eval.report.files import write_blind, write_report

    usual = ("chartgate", "chartgate-legacy") if given["agent"] == "scripted" else ("chartgate",)
    options = Options(
        arms=list(dict.fromkeys((*(arms or usual), *(_BASELINES if baselines else ())))), **given
    )
    report = run(evaluate(options))
    write_report(report, options.out)
    for arm in report.arms:
        click.echo(
            f"{arm.arm}{f' (MCP {arm.protocol})' if arm.protocol else ''}: {arm.correct}/{arm.questions} correct, "
            f"{arm.invented} invented, {arm.calls_per_question:g} calls a question, "
            f"{arm.text_bytes:,} bytes of text: {verdict(arm)}"
        )
        for name in arm.failed_assertions:
            click.echo(f"  Failed assertion: {name}")
    for target in report.targets:
        click.echo(target)
    click.echo(f"The report is {options.out / 'report.html'}.")
    if blind:
        click.echo(f"Give the reviewer {write_blind(report, options.out)}, and not its key.")
    if not report.succeeded:
        raise SystemExit(1)
