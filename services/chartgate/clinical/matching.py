"""Words as people say them, against what charts call things.

    matcher = Matcher(text="blood sugar")           # or code="2339-0,http://loinc.org|2345-7"
    matcher.how(label_of(concept))                  # a How, or None

Case, accents, punctuation, plurals and word order do not matter. `a | b` asks for either.
A name in double quotes asks for that name alone, and not for longer ones that contain it.
What a name denies (`without ascites`, `non-HDL`, `family history of ...`) matches only if it is asked for so.
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from chartgate.clinical.labels import Label
from chartgate.clinical.synonyms import SYNONYMS, Synonym
from chartgate.errors import CallError
from chartgate.fhir.words import fold

LONGEST_TEXT = 1000
# Shorter ones are abbreviations: `alt` is not the start of "altered".
SHORTEST_PREFIX = 4

_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_][^\W_]*")
_SNOMED_TAG = re.compile(r" \((?:disorder|finding|procedure|situation|substance|product|regime/therapy)\)$")
_FILLERS = frozenset(("the", "of", "and", "in", "for", "my", "level", "test", "result", "value", "reading"))
_CACHED_LABELS = 20_000
# A number after one of these belongs to it: "type 1 diabetes, stage 2" is not type 2.
_NUMBERED = frozenset(("type", "stage", "grade", "class", "phase", "factor"))
_NUMBER = re.compile(r"\d+|[ivx]+")
# By the word that asks for it: the part of a name that is not true of the patient.
_DENIALS = {
    "without": re.compile(r"(?<!with and )(?<!with or )\bwithout\b.*?(?=[,;)]|\bwith\b|$)"),
    "non": re.compile(r"\bnon[- ]\w+"),
    "family": re.compile(r"\bfamily history\b.*"),
}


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
    numbered: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, text: str) -> "_Phrase":
        whole = words(text.strip('"'))
        numbered = frozenset((a, b) for a, b in pairwise(whole) if a in _NUMBERED and _NUMBER.fullmatch(b))
        needed = frozenset(whole) - _FILLERS or frozenset(whole)
        return cls(whole, needed, text[0] == text[-1] == '"', numbered)

    def is_in(self, name: tuple[str, ...]) -> bool:
        return name == self.whole if self.exact else self.needed.issubset(name) and self._numbers_fit(name)

    def _numbers_fit(self, name: tuple[str, ...]) -> bool:
        return self.numbered.issubset(pairwise(name))

    def begins(self, name: tuple[str, ...]) -> bool:
        return (
            not self.exact
            and self._numbers_fit(name)
            and all(
                word in name or (_may_begin(word) and any(other.startswith(word) for other in name))
                for word in self.needed
            )
        )


def _may_begin(word: str) -> bool:
    return len(word) >= SHORTEST_PREFIX and not word[0].isdigit()


def _phrases(*lists: str) -> list[_Phrase]:
    return [_Phrase.of(text) for listed in lists for text in listed.split("; ") if text]


@cache
def _thesaurus() -> list[tuple[_Phrase, list[_Phrase], Synonym]]:
    def found_by(entry: Synonym) -> list[_Phrase]:
        """A class finds its members by their brands too."""
        members = set(entry.finds.split("; ")) if entry.is_class else set()
        drugs = [other for other in SYNONYMS if members.intersection(other.names.split("; "))]
        return [phrase for each in (entry, *drugs) for phrase in _phrases(each.names, each.finds)]

    return [
        (said, found_by(entry), entry) for entry in SYNONYMS for said in _phrases(entry.names, entry.said)
    ]


class _Term:
    """One thing that was asked for, with what the table has for the whole of it, or else for a part: `coumadin 5 mg`."""

    def __init__(self, text: str) -> None:
        self.phrase = asked = _Phrase.of(text)
        rows = [row for row in _thesaurus() if row[0].is_in(asked.whole) and not asked.exact]
        whole = [row for row in rows if row[0].needed == asked.needed]
        # A lone letter among other words is no abbreviation: `vitamin k`.
        rows = whole or [row for row in rows if len("".join(row[0].needed)) > 1]
        self.synonyms = [
            phrase._replace(
                needed=phrase.needed | (asked.needed - said.needed),
                numbered=phrase.numbered | (asked.numbered - said.numbered),
            )
            for said, found, _ in rows
            for phrase in found
            if whole or not phrase.exact
        ]
        self.is_class = any(entry.is_class for _, _, entry in whole)
        self._codes = {code for _, _, entry in whole for code in entry.loinc.split()}
        unless = _phrases(*(entry.unless for _, _, entry in rows))
        self._unless = [phrase for phrase in unless if not phrase.is_in(asked.whole)]
        self._denials = [pattern for word, pattern in _DENIALS.items() if word not in asked.whole]

    def how(self, label: Label) -> How | None:
        names = _names(label)
        if self.phrase.whole in names:
            return How.NAME
        if any(code in self._codes for _, code in label.codes):
            return How.SYNONYM
        if not self.by_words(names) or any(each.is_in(name) for each in self._unless for name in names):
            return None
        return self.by_words([words(self._affirmed(name)) for name in label.names or (label.code,)])

    def by_words(self, names: list[tuple[str, ...]]) -> How | None:
        if any(map(self.phrase.is_in, names)):
            return How.WORDS
        if any(phrase.is_in(name) for phrase in self.synonyms for name in names):
            return How.SYNONYM
        return How.PREFIX if any(map(self.phrase.begins, names)) else None

    def _affirmed(self, name: str) -> str:
        name = fold(name)
        for denial in self._denials:
            name = denial.sub(" ", name)
        return name


def _names(label: Label) -> list[tuple[str, ...]]:
    # Some servers put words in the code and give no name.
    return [words(name) for name in label.names or (label.code,)]


def other_words(text: str) -> list[frozenset[str]]:
    """Each set of words that the table has for `text`, as `words` gives them."""
    return [phrase.needed for phrase in _Term(text).synonyms if not phrase.exact] if words(text) else []


class Matcher:
    """With both `text` and `code`, either may match. It is false when it has neither."""

    def __init__(self, text: str = "", code: str = "") -> None:
        if len(text) > LONGEST_TEXT:
            raise CallError("invalid_argument", "Argument text is too long.", "Give a name or a few words.")
        text = re.sub("[\u201c\u201d]", '"', text)
        asked = [part.strip() for part in text.split("|") if part.strip()]
        self._terms = [_Term(part) for part in asked]
        tokens = [token.strip().rpartition("|") for token in code.split(",") if token.strip()]
        self._codes = {(system, bare.lower()) for system, _, bare in tokens}
        if (text and not (asked and all(term.phrase.whole for term in self._terms))) or (code and not tokens):
            raise CallError("invalid_argument", "Argument text or code has no word in it.", "Leave it out.")
        # People put a code where words go.
        self._codes |= {("", part.lower()) for part in asked}
        self.names_a_class = any(term.is_class for term in self._terms)
        self._said = {*words(text), *(word for _, _, bare in tokens for word in words(bare))} - _FILLERS
        self.how = lru_cache(_CACHED_LABELS)(self._how)

    def __bool__(self) -> bool:
        return bool(self._codes)

    def best(self, labels: Iterable[Label]) -> tuple[How, Label] | None:
        """The first of the labels that match most closely."""
        best = None
        for label in labels:
            if (how := self.how(label)) and (not best or how < best[0]):
                best = how, label
        return best

    def means_otherwise(self, label: Label) -> bool:
        """Whether it has the words, and is no match all the same."""
        return not self.how(label) and any(term.by_words(_names(label)) for term in self._terms)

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
        alike += [
            set(phrase.needed)
            for term in self._terms
            for phrase in term.synonyms
            if phrase.needed <= vocabulary
        ]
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
        return min(filter(None, (term.how(label) for term in self._terms)), default=None)
