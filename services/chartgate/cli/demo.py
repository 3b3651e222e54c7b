import click

from chartgate.cli.options import run, start_logging


@click.command()
@click.option("--check", is_flag=True, help="Only assert each step, and exit with 1 if one fails.")
@click.option("--serve", is_flag=True, help="Keep everything up afterwards, for your own agent.")
@click.option("--smart", is_flag=True, help="Show SMART sign-in, scopes, refresh and logout instead.")
def demo(check: bool, serve: bool, smart: bool) -> None:
    """Start the sandbox, OPA and the gateway, and show an MCP client reading a chart."""
    from chartgate.cli.demo_smart import run_smart_demo
    from chartgate.cli.demo_tour import run_demo

    start_logging("WARNING")
    run((run_smart_demo if smart else run_demo)(quiet=check, keep_serving=serve))
