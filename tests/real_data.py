"""Published sample records, which are not in this repository. See docs/development.md."""

import os
from pathlib import Path

import pytest

FHIR_DATA = Path(os.environ.get("FHIR_DATA") or Path(__file__).parents[2] / "shared" / "fhir-data")

needs_real_data = pytest.mark.skipif(
    not FHIR_DATA.is_dir(), reason="FHIR_DATA names no folder of sample records"
)
