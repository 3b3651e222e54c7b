"""Coverage-guided fuzzing with atheris: `python -m tests.fuzz [SECONDS [TARGET ...]]`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["chartgate.fhir", "chartgate.clinical.windows", "chartgate.upstream.searchset"]
):
    from tests.fuzz.targets import TARGETS


def fuzz(target, seconds, corpus):
    def run(data):
        text = data.decode(errors="ignore")
        try:
            target(text)
        except Exception:
            print(f"Add to tests/fuzz/test_findings.py: ({target.__name__}, {text!r})", flush=True)
            raise

    for number, start in enumerate(TARGETS[target]):
        Path(corpus, str(number)).write_text(start, encoding="utf-8")
    options = [f"-max_total_time={seconds}", "-max_len=300", "-timeout=5", f"-artifact_prefix={corpus}/"]
    atheris.Setup([sys.argv[0], corpus, "-verbosity=0", "-print_final_stats=1", *options], run)
    atheris.Fuzz()


def passes(name, seconds):
    """libFuzzer ends the process, so each target gets its own."""
    print(f"Fuzzing {name}", flush=True)
    with tempfile.TemporaryDirectory() as corpus:
        return not subprocess.run(
            [sys.executable, "-m", "tests.fuzz", "--one", name, seconds, corpus]
        ).returncode


by_name = {target.__name__: target for target in TARGETS}
match sys.argv[1:] or ["20"]:
    case ["--one", name, seconds, corpus]:
        fuzz(by_name[name], seconds, corpus)
    case [seconds, *names]:
        failed = [name for name in names or by_name if not passes(name, seconds)]
        sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
