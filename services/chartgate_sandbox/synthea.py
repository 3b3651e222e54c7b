"""Running MITRE's Synthea."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import click
import platformdirs

from chartgate.errors import SetupError

VERSION = "3.3.0"
# Synthea simulates up to the present unless told otherwise, and then no two days give the same patients.
LAST_DAY = "20260101"
_POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>chartgate</groupId><artifactId>cohort</artifactId><version>1</version>
<dependencies><dependency>
<groupId>org.mitre.synthea</groupId><artifactId>synthea</artifactId><version>{VERSION}</version>
</dependency></dependencies></project>"""


def run_synthea(patients: int, seed: int, folder: Path, jar: Path | None) -> Path:
    """Simulate that many living people of Massachusetts, and return the folder of their bundles."""
    java = _program("java", "Install Java 11 or newer, or use --generate, which needs none.")
    start = ["-jar", str(jar.resolve())] if jar else ["-cp", f"{_libraries()}{os.sep}*", "App"]
    options = ["-p", str(patients), "-s", str(seed), "-cs", str(seed), "-r", LAST_DAY, "-e", LAST_DAY]
    click.echo("Running Synthea", err=True)
    _run("Synthea", [java, *start, *options, "--exporter.baseDirectory=.", "Massachusetts"], folder)
    if not any((folder / "fhir").glob("*.json")):
        raise SetupError("Synthea ended without writing any FHIR R4 bundle.")
    return folder / "fhir"


def _libraries() -> Path:
    """Maven Central's jar comes without its dependencies. All are fetched once, into the user's cache."""
    home = platformdirs.user_cache_path("chartgate", ensure_exists=True) / f"synthea-{VERSION}"
    if not home.exists():
        maven = _program("mvn", "Install Maven, or give synthea-with-dependencies.jar as --synthea-jar.")
        click.echo(f"Fetching Synthea {VERSION} into the user's cache; this happens once", err=True)
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            Path(scratch, "pom.xml").write_text(_POM)
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib"]
            _run("Maven", [maven, "-q", "-B", *goal], Path(scratch))
            Path(scratch, "lib").rename(home)
    return home


def _program(name: str, advice: str) -> str:
    if found := shutil.which(name):
        return found
    raise SetupError(f"--synthea needs `{name}`, which is not on PATH. {advice}")


def _run(name: str, command: list[str], folder: Path) -> None:
    ended = subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    if ended.returncode:
        raise SetupError(f"{name} failed. Its output ends:\n{ended.stdout[-1500:]}")
