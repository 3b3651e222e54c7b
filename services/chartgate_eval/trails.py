"""What happened on each question, kept on disk as it happens so that a run can be resumed."""

from pathlib import Path

import msgspec

from chartgate.errors import SetupError
from chartgate_eval.arms.session import Call, Json
from chartgate_eval.truth.invention import Invention


class Trail(msgspec.Struct, kw_only=True):
    arm: str
    number: int
    answer: str
    error: str
    cited: list[str]
    calls: list[Call]
    pasted_bytes: int
    seconds: float
    tokens: int
    protocol: str
    transcript: list[Json]
    assertions: dict[str, bool]
    correct: bool = False
    invented: list[Invention] = []

    @property
    def text_bytes(self) -> int:
        return self.pasted_bytes + sum(call.text_bytes for call in self.calls)

    @property
    def wire_bytes(self) -> int:
        return self.pasted_bytes + sum(call.wire_bytes for call in self.calls)


class Trails:
    def __init__(self, out: Path, run: Json) -> None:
        """`run` is all that the answers depend on. Those of a model's other run are never mixed in or replaced."""
        self._folder = out / "trails"
        about = out / "run.json"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            kept = list(self._folder.glob("*.json"))
            before = msgspec.json.decode(about.read_bytes()) if about.exists() else run
            if before["agent"] == "scripted":
                for file in kept:
                    file.unlink()
            elif kept and (changed := [key for key in run if before.get(key) != run[key]]):
                raise SetupError(
                    f"{out} holds a run that differs in: {', '.join(changed)}. Choose another --out."
                )
            write_json(about, run)
        except (OSError, msgspec.DecodeError) as error:
            raise SetupError(f"Cannot use {out} for results: {error}.") from None

    def get(self, arm: str, number: int) -> Trail | None:
        file = self._file(arm, number)
        try:
            return msgspec.json.decode(file.read_bytes(), type=Trail) if file.exists() else None
        except msgspec.DecodeError as error:
            raise SetupError(f"{file} is damaged: {error}. Delete it to ask that question again.") from None

    def put(self, trail: Trail) -> None:
        write_json(self._file(trail.arm, trail.number), trail)

    def _file(self, arm: str, number: int) -> Path:
        return self._folder / f"{arm}-{number:02}.json"


def write_json(path: Path, value: object) -> None:
    partial = path.with_suffix(".writing")
    partial.write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")
    partial.replace(path)
