"""Entries and logs for the audit tests."""

import asyncio

from chartgate.audit.entry import Entry
from chartgate.audit.log import AuditLog
from chartgate.audit.verify import verified_entries

SECRET = b"a secret for the audit tests"


def entry(request="r", **fields):
    usual = {"time": "2027-01-02T10:00:00.000Z", "caller": "ana", "client": "host", "tool": "fhir_search"}
    return Entry(request=str(request), **usual | {"outcome": "ok"} | fields)


def write_log(folder, entries, secret=SECRET, **options):
    """Add the entries in one run of a gateway, and return the log's files in order."""

    async def write():
        async with AuditLog(folder, secret, **options) as log:
            for each in entries:
                await log.write(each)

    # Unlike asyncio.run, this leaves the loop that other tests share in place.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(write())
    return sorted(folder.glob("*.jsonl"))


def requests_in(folder, secret=SECRET):
    return [each.request for _, each in verified_entries(folder, secret)]
