"""Real servers on loopback, from the programs that `make` links beside Python."""

import asyncio
import socket
import sys
from contextlib import suppress
from pathlib import Path

from valkey.asyncio import Valkey

from tests.harness import eventually
from tests.sign_in.hosts import free_port

PASSWORD = "valkey-password"


def program(name):
    path = Path(sys.executable).with_name(name)
    assert path.exists(), f"Run: python scripts/link_program.py {path}"
    return str(path)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A process that is ready once it listens on `port`. Its output goes to `log`."""

    def __init__(self, command, port, log, environment=None):
        self.port, self.log = port, log
        self._command, self._environment = [str(word) for word in command], environment

    async def start(self):
        with self.log.open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *self._command, env=self._environment, cwd=self.log.parent, stdout=log, stderr=log
            )
        try:
            await eventually(lambda: self.process.returncode is not None or listens(self.port), 60)
            assert self.process.returncode is None, self.log.read_text()
        except BaseException:
            await self.kill()
            raise
        return self

    async def kill(self, *_):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()

    __aenter__, __aexit__ = start, kill


class ValkeyServer(Server):
    def __init__(self, folder, *options):
        port = free_port()
        usual = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", PASSWORD]
        super().__init__([program("valkey-server"), *usual, *options], port, folder / f"valkey-{port}.log")
        self.url = f"valkey://:{PASSWORD}@127.0.0.1:{port}"

    async def ask(self, *command):
        async with Valkey.from_url(self.url) as client:
            return await client.execute_command(*command)
