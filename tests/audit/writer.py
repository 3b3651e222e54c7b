"""A gateway's audit as a process: `writer.py STATE_DIR NAME COUNT` prints each request once it is durable."""

import asyncio
import sys

from chartgate.audit.entry import Entry
from chartgate.audit.log import AuditLog
from chartgate.secret import deployment_secret
from chartgate.settings import Settings


async def main(state_dir, name, count):
    settings = Settings(state_dir=state_dir)
    requests = (f"{name}-{i}" for i in range(int(count)))

    async def caller(log):
        for request in requests:
            await log.write(Entry(time="", request=request, caller=name, client="", tool="t", outcome="ok"))
            print(request, flush=True)

    print("ready", flush=True)
    sys.stdin.readline()
    secret = deployment_secret(settings, create=True)
    async with AuditLog(settings.state_path / "audit", secret, part_bytes=8000) as log:
        await asyncio.gather(*(caller(log) for _ in range(4)))
        sys.stdin.read()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
