"""A checked bundle's own tests, and the bundle as a file for a bundle server."""

import tempfile
from pathlib import Path

from chartgate.errors import SetupError
from chartgate.policy.bundle import Bundle
from chartgate.policy.rego import run_opa


def run_tests(bundle: Bundle, opa: Path) -> tuple[bool, str]:
    """Whether the tests of the editable folders pass, and OPA's report."""
    archive = bundle.plus(bundle.tests).archive()
    done = run_opa(
        opa, "test", "--fail-on-empty", "--bundle", "bundle.tar.gz", files={"bundle.tar.gz": archive}
    )
    return done.returncode == 0, (done.stdout + done.stderr).strip()


def write_bundle(bundle: Bundle, opa: Path, output: Path, signing_key: Path | None, algorithm: str) -> None:
    """The file appears whole or not at all, since a bundle server may be serving it."""
    try:
        with tempfile.TemporaryDirectory(dir=output.parent, prefix=".") as folder:
            partial = Path(folder, "bundle.tar.gz").absolute()
            if signing_key:
                _sign(bundle, opa, partial, signing_key, algorithm)
            else:
                partial.write_bytes(bundle.archive())
            partial.replace(output)
    except OSError as error:
        raise SetupError(f"Cannot write {output}: {error.strerror}.") from None


def _sign(bundle: Bundle, opa: Path, output: Path, key: Path, algorithm: str) -> None:
    signing = (f"--signing-key={key.absolute()}", f"--signing-alg={algorithm}")
    files = {"unsigned.tar.gz": bundle.archive()}
    done = run_opa(opa, "build", *signing, f"--output={output}", "--bundle", "unsigned.tar.gz", files=files)
    if done.returncode:
        raise SetupError(
            f"Cannot sign with {key}, which must be a PEM private key for {algorithm}: "
            f"{(done.stderr or done.stdout).strip()}"
        )
