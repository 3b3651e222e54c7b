"""A model in a tool loop, through Anthropic's or OpenAI's SDK."""

import json
import re
from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any, NamedTuple

from chartgate.errors import SetupError
from chartgate_eval.agents.scripted import Said
from chartgate_eval.arms.session import Json, Session, Tool
from chartgate_eval.truth.questions import Question

RULES = """You answer one question about a patient's chart, from their records alone. Today is {today}.
Ignore records that are entered in error, refuted or cancelled. A record's date is the calendar day written in it.
Do not add reference ranges, advice or anything else that the records do not say.
End with one line that starts with "ANSWER:" and holds only {form}.
If the records hold nothing that answers the question, end with "ANSWER: none on file"."""
_FORMS = {
    "date": "the date as YYYY-MM-DD",
    "count": "the number, in digits",
    "value": "the number as recorded, or to four digits, and its unit",
    "names": "the names as recorded, with semicolons between",
}
_TOO_LONG = re.compile(r"context|too long|too large|too many tokens", re.IGNORECASE)


class Turn(NamedTuple):
    message: Json
    text: str
    calls: list[tuple[str, str, Any]]  # Its id, the tool, and the arguments.
    tokens: int


class Model(ABC):
    package: str

    def __init__(self, name: str, base_url: str | None, *, max_turns: int, max_tokens: int) -> None:
        try:
            self._sdk = import_module(self.package)
        except ModuleNotFoundError:
            raise SetupError(
                f"This agent needs the {self.package} SDK: pip install 'chartgate[eval]'"
            ) from None
        self._name, self._max_turns, self._max_tokens = name, max_turns, max_tokens
        self._client = self._connect(base_url)

    async def close(self) -> None:
        await self._client.close()

    async def answer(self, arm: str, question: Question, session: Session) -> Said:
        rules = RULES.format(today=question.today, form=_FORMS[question.form])
        system = f"{rules}\n\n{session.instructions}".strip()
        messages = [{"role": "user", "content": f"{session.pasted}\n\n{question.text}".strip()}]
        text, error, tokens = "", f"No answer within {self._max_turns} turns.", 0
        for _ in range(self._max_turns):
            try:
                turn = await self._turn(system, messages, session.tools)
            except self._sdk.APIError as failure:
                status = getattr(failure, "status_code", None)
                # An overflow is the arm's own failure. Any other would be scored as a wrong answer, so it stops the run.
                if status != 413 and not (status == 400 and _TOO_LONG.search(str(failure))):
                    raise SetupError(
                        f"The model's API failed: {failure} Run the same command to resume."
                    ) from None
                error = "The conversation did not fit the model's context."
                break
            messages.append(turn.message)
            tokens += turn.tokens
            if not turn.calls:
                text, error = turn.text, ""
                break
            results = [(key, *await _run(session, tool, arguments)) for key, tool, arguments in turn.calls]
            messages += self._results(results)
        if session.pasted:
            messages[0] = {"role": "user", "content": f"[The patient's bundle]\n\n{question.text}"}
        return Said(text, error, transcript=({"role": "system", "content": system}, *messages), tokens=tokens)

    @abstractmethod
    def _connect(self, base_url: str | None) -> Any: ...

    @abstractmethod
    async def _turn(self, system: str, messages: list[Json], tools: list[Tool]) -> Turn: ...

    @abstractmethod
    def _results(self, results: list[tuple[str, str, bool]]) -> list[Json]: ...


async def _run(session: Session, tool: str, arguments: Any) -> tuple[str, bool]:
    if not isinstance(arguments, dict):
        return "The arguments must be one JSON object.", True
    call = await session.call(tool, arguments)
    return call.text, call.failed


class Anthropic(Model):
    package = "anthropic"

    def _connect(self, base_url: str | None) -> Any:
        client = self._sdk.AsyncAnthropic(base_url=base_url, timeout=600)
        if not (client.api_key or client.auth_token):
            raise SetupError("Set ANTHROPIC_API_KEY.")
        return client

    async def _turn(self, system: str, messages: list[Json], tools: list[Tool]) -> Turn:
        offered = [{"name": t.name, "description": t.description, "input_schema": t.schema} for t in tools]
        reply = await self._client.messages.create(
            model=self._name,
            max_tokens=self._max_tokens,
            system=system,
            messages=messages,
            **({"tools": offered} if offered else {}),
        )
        return Turn(
            {"role": "assistant", "content": [block.to_dict() for block in reply.content]},
            "\n".join(block.text for block in reply.content if block.type == "text"),
            [(block.id, block.name, block.input) for block in reply.content if block.type == "tool_use"],
            reply.usage.input_tokens + reply.usage.output_tokens,
        )

    def _results(self, results: list[tuple[str, str, bool]]) -> list[Json]:
        blocks = [
            {"type": "tool_result", "tool_use_id": key, "content": text, "is_error": failed}
            for key, text, failed in results
        ]
        return [{"role": "user", "content": blocks}]


class OpenAI(Model):
    package = "openai"

    def _connect(self, base_url: str | None) -> Any:
        try:
            return self._sdk.AsyncOpenAI(base_url=base_url)
        except self._sdk.OpenAIError:
            raise SetupError("Set OPENAI_API_KEY. If the endpoint needs no key, any text will do.") from None

    async def _turn(self, system: str, messages: list[Json], tools: list[Tool]) -> Turn:
        functions = [{"name": t.name, "description": t.description, "parameters": t.schema} for t in tools]
        reply = await self._client.chat.completions.create(
            model=self._name,
            max_completion_tokens=self._max_tokens,
            messages=[{"role": "system", "content": system}, *messages],
            **({"tools": [{"type": "function", "function": each} for each in functions]} if tools else {}),
        )
        message = reply.choices[0].message
        return Turn(
            {key: value for key, value in message.to_dict().items() if value is not None},
            message.content or "",
            [
                (call.id, call.function.name, _parsed(call.function.arguments))
                for call in message.tool_calls or ()
            ],
            reply.usage.total_tokens if reply.usage else 0,
        )

    def _results(self, results: list[tuple[str, str, bool]]) -> list[Json]:
        return [{"role": "tool", "tool_call_id": key, "content": text} for key, text, _ in results]


def _parsed(arguments: str) -> Any:
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return None


PROVIDERS: dict[str, type[Anthropic | OpenAI]] = {"anthropic": Anthropic, "openai": OpenAI}
