"""Words as people say them, against what charts call things.

    matcher = Matcher(text="blood sugar")           # or code="2339-0,http://loinc.org|2345-7"
    matcher.how(label_of(concept))                  # a How, or None

Case, accents, punctuation, plurals and word order do not matter. `a | b` asks for either.
A name in double quotes asks for that name alone, and not for longer ones that contain it.
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum
from functools import cache, lru_cache
from typing import NamedTuple

from chartgate.clinical.labels import Label
from chartgate.clinical.synonyms import SYNONYMS
from chartgate.errors import CallError
from chartgate.fhir.words import fold

LONGEST_TEXT = 1000
# Shorter ones are abbreviations: `alt` is not the start of "altered".
SHORTEST_PREFIX = 4

_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_][^\W_]*")
_SNOMED_TAG = re.compile(r" \((?:disorder|finding|procedure|situation|substance|product|regime/therapy)\)$")
_FILLERS = frozenset(("the", "of", "and", "in", "for", "my", "level", "test", "result", "value", "reading"))
_CACHED_LABELS = 20_000


class How(IntEnum):
    """The closest match is the least."""

    CODE = 1
    NAME = 2
    SYNONYM = 3
    WORDS = 4
    PREFIX = 5

    def __str__(self) -> str:
        return ("code", "exact name", "synonym", "words", "start of a word")[self - 1]


@lru_cache(maxsize=8192)
def words(text: str) -> tuple[str, ...]:
    """Folded, in order, and without a plural's s."""
    found = _WORD.findall(re.sub(r"['\u2019]", "", _SNOMED_TAG.sub("", fold(text))))
    return tuple(word[:-1] if len(word) > 3 and word[-1] == "s" != word[-2] else word for word in found)


class _Phrase(NamedTuple):
    whole: tuple[str, ...]
    needed: frozenset[str]
    exact: bool

    @classmethod
    def of(cls, text: str) -> "_Phrase":
        whole = words(text.strip('"'))
        return cls(whole, frozenset(whole) - _FILLERS or frozenset(whole), text[0] == text[-1] == '"')

    def is_in(self, name: tuple[str, ...]) -> bool:
        return name == self.whole if self.exact else self.needed.issubset(name)

    def begins(self, name: tuple[str, ...]) -> bool:
        return not self.exact and all(
            word in name or (_may_begin(word) and any(other.startswith(word) for other in name))
            for word in self.needed
        )


def _may_begin(word: str) -> bool:
    return len(word) >= SHORTEST_PREFIX and not word[0].isdigit()


@cache
def _thesaurus() -> list[tuple[frozenset[str], list[_Phrase], list[str]]]:
    def phrases(*lists: str) -> list[_Phrase]:
        return [_Phrase.of(text) for listed in lists for text in listed.split("; ") if text]

    return [
        (said.needed, phrases(entry.names, entry.finds), entry.loinc.split())
        for entry in SYNONYMS
        for said in phrases(entry.names, entry.said)
    ]


def _synonyms(asked: _Phrase) -> tuple[list[_Phrase], list[str]]:
    """Other phrases and codes for the whole of `asked`, or else for a part: `coumadin 5 mg`."""
    entries = [entry for entry in _thesaurus() if entry[0] <= asked.needed and not asked.exact]
    if whole := [entry for entry in entries if entry[0] == asked.needed]:
        return [p for _, found, _ in whole for p in found], [c for _, _, codes in whole for c in codes]
    return [
        phrase._replace(needed=phrase.needed | (asked.needed - said))
        for said, found, _ in entries
        for phrase in found
        # A lone letter among other words is no abbreviation: `vitamin k`.
        if not phrase.exact and len("".join(said)) > 1
    ], []


class Matcher:
    """With both `text` and `code`, either may match. It is false when it has neither."""

    def __init__(self, text: str = "", code: str = "") -> None:
        if len(text) > LONGEST_TEXT:
            raise CallError("invalid_argument", "Argument text is too long.", "Give a name or a few words.")
        text = re.sub("[\u201c\u201d]", '"', text)
        asked = [part.strip() for part in text.split("|") if part.strip()]
        self._phrases = [_Phrase.of(part) for part in asked]
        tokens = [token.strip().rpartition("|") for token in code.split(",") if token.strip()]
        self._codes = {(system, bare.lower()) for system, _, bare in tokens}
        if (text and not (asked and all(p.whole for p in self._phrases))) or (code and not tokens):
            raise CallError("invalid_argument", "Argument text or code has no word in it.", "Leave it out.")
        # People put a code where words go.
        self._codes |= {("", part.lower()) for part in asked}
        found = [_synonyms(phrase) for phrase in self._phrases]
        self._synonyms = [phrase for phrases, _ in found for phrase in phrases]
        self._synonym_codes = {code for _, codes in found for code in codes}
        self._said = {*words(text), *(word for _, _, bare in tokens for word in words(bare))} - _FILLERS
        self.how = lru_cache(_CACHED_LABELS)(self._how)

    def __bool__(self) -> bool:
        return bool(self._codes)

    def best(self, labels: Iterable[Label]) -> tuple[How, Label] | None:
        """The first of the labels that match most closely."""
        found = [(how, label) for label in labels if (how := self.how(label))]
        return min(found, key=lambda pair: pair[0]) if found else None

    def near(self, labels: Iterable[Label]) -> list[Label]:
        """Those that share a word, or nearly, or have nearly the code. The nearest come first."""
        labels = list(labels)
        known = {label: {w for name in label.names for w in words(name)} for label in labels}
        vocabulary = set().union(*known.values())
        said = sorted(word for word in self._said if not word[0].isdigit())[:20]
        alike = [
            {
                *get_close_matches(word, vocabulary, 5, 0.8),
                *(w for w in vocabulary if len(word) > 3 and word in w),
            }
            for word in said
        ]
        alike += [set(phrase.needed) for phrase in self._synonyms if phrase.needed <= vocabulary]
        codes = {label.code.lower() for label in labels}
        near_codes = {
            c for _, code in sorted(self._codes)[:20] for c in get_close_matches(code, codes, 3, 0.8)
        }
        scores = {
            label: sum(not found.isdisjoint(each) for each in alike) + (label.code.lower() in near_codes)
            for label, found in known.items()
        }
        return sorted((label for label in labels if scores[label]), key=lambda label: -scores[label])

    def _how(self, label: Label) -> How | None:
        for system, code in label.codes:
            if not self._codes.isdisjoint((("", code.lower()), (system, code.lower()), (system, ""))):
                return How.CODE
        # Some servers put words in the code and give no name.
        names = [words(name) for name in label.names or (label.code,)]
        if any(phrase.whole in names for phrase in self._phrases):
            return How.NAME
        if any(code in self._synonym_codes for _, code in label.codes):
            return How.SYNONYM
        if any(phrase.is_in(name) for phrase in self._phrases for name in names):
            return How.WORDS
        if any(phrase.is_in(name) for phrase in self._synonyms for name in names):
            return How.SYNONYM
        if any(phrase.begins(name) for phrase in self._phrases for name in names):
            return How.PREFIX
        return None
