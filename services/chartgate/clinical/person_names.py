"""People's names: whether typed words name someone, and the prefixes under which a server may hold them."""

import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum

from chartgate.fhir.elements import objects, texts
from chartgate.fhir.exact_json import Json
from chartgate.fhir.words import fold

STEM_LENGTH = 3
# As words of a name, these would match half of everybody.
_TITLES = {"mr", "mrs", "ms", "miss", "mx", "dr", "prof", "jr", "sr"}
# What is joined to the rest of a family name, and the ways in which that is written.
_PARTICLES = {
    **dict.fromkeys(("o", "d", "l", "n", "m"), ("'", "’", " ")),
    **dict.fromkeys(("al", "el", "abu", "ben", "bin", "st"), ("-", " ")),
    **dict.fromkeys(("de", "da", "di", "du", "del", "la", "le", "van", "von", "mc", "mac"), (" ",)),
}
# Those that people leave out when they say a name.
_OMITTED = ("al", "al-", "al ", "el", "el-", "el ", "o'", "o’", "d'", "d’", "de ", "van ", "von ")
_ACCENTS = {
    "a": "áàâäãå", "c": "çč", "d": "đ", "e": "éèêë", "i": "íï", "l": "ł", "n": "ñ",
    "o": "óôöø", "s": "šş", "u": "úü", "z": "ž",
}  # fmt: skip
# Letters that Unicode does not take apart, and apostrophes that it counts as letters.
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ʼ": "", "ʻ": ""})


class Closeness(IntEnum):
    EXACT = 0
    SPELLING = 1  # But for accents, punctuation or spaces.
    PART = 2  # The start of a word, or one half of a joined name.
    ACROSS_NAMES = 3


def typed_words(text: str) -> list[str]:
    words = unicodedata.normalize("NFC", text).replace(",", " ").split()
    return list({_bare(word): word.strip(".") for word in words if _is_name(word)}.values())


def weight(word: str) -> int:
    """Its length, where a Chinese, Japanese or Korean character counts as two letters."""
    return sum(1 + _is_wide(letter) for letter in _bare(word))


def closeness(words: Sequence[str], patient: Json) -> Closeness | None:
    """None unless every word, in any order, is in the patient's names."""
    names = [_Name(name) for name in objects(patient, "name")]
    # "Al Sayed" may be on file as Alsayed.
    joined = [[*words[:i], words[i] + words[i + 1], *words[i + 2 :]] for i in range(len(words) - 1)]
    best = []
    for reading in (words, *joined):
        grades = [[name.closeness(word) for word in reading] for name in names]
        least = Closeness.EXACT if reading is words else Closeness.SPELLING
        best += [max([least, *filter(None, row)]) for row in grades if None not in row]
        if grades and all(any(grade is not None for grade in column) for column in zip(*grades, strict=True)):
            best.append(Closeness.ACROSS_NAMES)
    return min(best, default=None)


def stem(word: str) -> str:
    """A start short enough to come before most accents and punctuation."""
    bare = _bare(word)
    return bare[: 1 if _is_wide(bare[0]) else STEM_LENGTH]


def other_starts(word: str) -> list[str]:
    """How else a name that matches the word may begin: o'br for obrien, al-say for sayed, muñ for munoz."""
    bare, start = _bare(word), stem(word)
    starts = [word[:STEM_LENGTH].lower(), *(particle + start for particle in _OMITTED)]
    for particle, joints in _PARTICLES.items():
        if bare.startswith(particle) and (rest := bare[len(particle) :][:2]):
            starts += [particle + joint + rest for joint in joints]
    for index, letter in enumerate(start):
        starts += [start[:index] + accented + start[index + 1 :] for accented in _ACCENTS.get(letter, "")]
    return [other for other in dict.fromkeys(starts) if not other.startswith(start)]


class _Name:
    def __init__(self, name: Json) -> None:
        given, family = " ".join(texts(name, "given")), " ".join(texts(name, "family"))
        fields = [
            [
                word
                for word in unicodedata.normalize("NFC", field[:200]).replace(",", " ").split()
                if _is_name(word)
            ]
            for field in (given, family, *texts(name, "text"))
        ]
        self._written = {word.strip(".").casefold() for field in fields for word in field}
        self._whole = {_bare(word) for field in fields for word in field}
        self._whole |= {_bare(given), _bare(family), _bare(family + given)}
        self._tails = set()
        for field in fields:
            parts = _parts(" ".join(field))
            self._tails |= {"".join(parts[start:]) for start in range(len(parts))}

    def closeness(self, word: str) -> Closeness | None:
        bare = _bare(word)
        if word.casefold() in self._written:
            return Closeness.EXACT
        if bare in self._whole:
            return Closeness.SPELLING
        return Closeness.PART if any(tail.startswith(bare) for tail in self._tails) else None


def _parts(text: str) -> list[str]:
    """Al-Sayed, Al Sayed and AlSayed all have two."""
    return [_bare(part) for part in re.split(r"[\s'’.‐–-]+|(?<=[a-z])(?=[A-Z])", text) if part]


def _bare(text: str) -> str:
    return unicodedata.normalize("NFC", "".join(filter(str.isalnum, fold(text).translate(_PLAIN))))


def _is_name(word: str) -> bool:
    return (bare := _bare(word)) != "" and bare not in _TITLES


def _is_wide(letter: str) -> bool:
    return unicodedata.east_asian_width(letter) == "W"
