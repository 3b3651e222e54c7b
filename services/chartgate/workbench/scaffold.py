"""A new site policy, from the starter or an example."""

import shutil
from pathlib import Path

from chartgate.errors import SetupError, did_you_mean, quoted
from chartgate.policy.bundle import SHIPPED
from chartgate.policy.folders import visible_files

EXAMPLES = SHIPPED / "examples"
STARTER = "starter"


def example_names() -> list[str]:
    return sorted(folder.name for folder in EXAMPLES.iterdir() if folder.is_dir())


def write_policy(folder: Path, example: str = STARTER) -> list[Path]:
    """The files written. An example can join other rules, but never replaces a file."""
    names = example_names()
    if (name := example.strip().lower().replace("_", "-")) not in names:
        hint = did_you_mean(example, names)
        raise SetupError(
            f"There is no example {quoted(example)}. {hint}The examples are: {', '.join(names)}."
        )
    copies = {folder / file.name: file for file in visible_files(EXAMPLES / name)}
    if taken := [str(path) for path in copies if path.exists()]:
        raise SetupError(
            f"Nothing was written, because {', '.join(taken)} would be replaced. Name another folder."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, file in copies.items():
            shutil.copyfile(file, path)
    except OSError as error:
        raise SetupError(f"Cannot write to {folder}: {error}") from None
    return list(copies)
