"""The same examples on every run. PROPERTY_EFFORT=20 tries twenty times as many."""

import os

from hypothesis import HealthCheck, settings


def seeded(examples):
    return settings(
        max_examples=examples * int(os.environ.get("PROPERTY_EFFORT", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
