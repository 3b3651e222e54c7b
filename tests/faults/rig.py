"""A gateway process under a memory cap and steady load, and all that its clients received."""

import asyncio
import json
import os
import sys
from collections import Counter
from contextlib import asynccontextmanager

from chartgate.audit.lines import Keys
from chartgate.secret import deployment_secret
from tests.faults.process import HANDSHAKE, MODERN, PIPE, environment, http_wire, serving, text_of
from tests.harness import code_of, eventually, ids

CALLERS = 4
PAUSE_S = 0.02
OWN = ["o1", "o2"]


def outcome_of(body):
    """`ok`, an error's code, or the reasons for a partial result."""
    return code_of(body) or ",".join(body["coverage"].get("reasons", ())) or "ok"


class Rig:
    def __init__(self, served, wires):
        self.served, self.wires = served, wires
        self.received = []
        self._outcomes = []  # Of the calls that began since the last change.

    async def call(self, tool, /, wire=None, **arguments):
        self.received.append(text := text_of(await (wire or self.wires[0]).call(tool, **arguments)))
        assert "stranger" not in text
        return json.loads(text)

    async def _keep_calling(self, wire):
        while True:
            outcomes = self._outcomes
            body = await self.call("fhir_search", wire=wire, resource_type="Observation")
            outcomes.append(outcome := outcome_of(body))
            assert outcome != "ok" or ids(body) == OWN
            await asyncio.sleep(PAUSE_S)

    @asynccontextmanager
    async def load(self):
        async with asyncio.TaskGroup() as group:
            callers = [group.create_task(self._keep_calling(self.wires[i % 2])) for i in range(CALLERS)]
            await self.reaches("ok")
            yield
            for caller in callers:
                caller.cancel()

    async def next_outcomes(self):
        """Of calls that begin from now on."""
        outcomes = self._outcomes = []
        await eventually(lambda: len(outcomes) >= CALLERS, 60)
        return set(outcomes)

    async def reaches(self, outcome):
        async with asyncio.timeout(60):
            while await self.next_outcomes() != {outcome}:
                pass

    async def check_audit(self):
        """Each reply has a record of its own, but for the one that says that none could be written."""
        digest = Keys(deployment_secret(self.served.settings, create=False)).digest
        owed = Counter(
            digest(text) for text in self.received if code_of(json.loads(text)) != "audit_unavailable"
        )
        assert owed and not owed - Counter(entry.get("result") for entry in self.served.audit())
        verify = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "chartgate", "audit", "verify"),
            env=os.environ | environment(self.served.settings),
            stdout=PIPE,
        )
        report, _ = await verify.communicate()
        assert verify.returncode == 0, report


@asynccontextmanager
async def rigged(settings):
    async with serving(settings, "--http", "0") as served:
        url = await served.url()
        served.cap_memory()
        async with http_wire(url, MODERN) as modern, http_wire(url, HANDSHAKE) as handshake:
            yield (rig := Rig(served, (modern, handshake)))
        await rig.check_audit()
        out_of_memory = "MemoryError" in served.log
        assert not out_of_memory
