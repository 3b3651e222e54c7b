"""JSON whose numbers stay as written: `1.50` is a measurement to two places, and `1.5` is not."""

from typing import Any

import msgspec

Json = dict[str, Any]


class Number(str):
    """A JSON number in its source spelling.

    `dumps` writes it bare. Any other serializer sees a string, which is the form that
    `structuredContent` needs. To tell text from a number, test `type(value) is str`.
    """

    __slots__ = ()


_decoder = msgspec.json.Decoder(float_hook=Number)
_encoder = msgspec.json.Encoder(enc_hook=lambda number: msgspec.Raw(number.encode()))


def loads(data: bytes | msgspec.Raw | str) -> Any:
    """Parse JSON, or raise ValueError."""
    try:
        return _decoder.decode(data)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def dumps(value: Any) -> bytes:
    return _encoder.encode(value)
