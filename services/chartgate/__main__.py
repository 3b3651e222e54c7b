from chartgate.cli import main

main(prog_name="chartgate")
