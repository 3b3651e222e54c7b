"""Link the pinned build of a program to a path: python scripts/link_program.py .venv/bin/opa"""

import asyncio
import sys
from pathlib import Path

from chartgate.policy.programs import OPA_VERSION, conda_program

VERSIONS = {"opa": OPA_VERSION, "regal": "0.39.0"}

link = Path(sys.argv[1])
link.unlink(missing_ok=True)
link.symlink_to(asyncio.run(conda_program(link.name, VERSIONS[link.name])))
