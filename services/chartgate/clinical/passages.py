"""The parts of a text that hold some words, as (start, stop)."""

import re

from chartgate.clinical.matching import other_words
from chartgate.fhir.words import fold

# Enough on each side to take in a heading or a "no history of".
CONTEXT = 200
_LONGEST_WORD = 40


def passages(text: str, wanted: str) -> list[tuple[int, int]]:
    """Wherever all the words, or a synonym's, stand near each other, whatever their order, case or accents."""
    folded, reach = _folded(text), CONTEXT + len(wanted)
    typed = [word.strip("\"'“”,;:?") or word for word in _folded(wanted).split()] or [wanted]
    found = _around(folded, list(map(re.escape, typed)), reach)
    for synonym in other_words(wanted):
        if all(word in folded for word in synonym):
            # Whole words only, since many are abbreviations.
            found += _around(
                folded, [rf"(?<![a-z]){re.escape(word)}s?(?![a-z])" for word in sorted(synonym)], reach
            )
    spans: list[tuple[int, int]] = []
    for start, stop in sorted(found):
        if spans and start <= spans[-1][1] + 2 * _LONGEST_WORD:
            spans[-1] = spans[-1][0], max(stop, spans[-1][1])
        else:
            spans.append((start, stop))
    return [(word_start(text, start), _word_end(text, stop)) for start, stop in spans]


def _around(text: str, patterns: list[str], reach: int) -> list[tuple[int, int]]:
    anchor, *others = map(re.compile, sorted(patterns, key=len, reverse=True))
    spans = ((max(m.start() - reach, 0), min(m.end() + reach, len(text))) for m in anchor.finditer(text))
    return [span for span in spans if all(other.search(text, *span) for other in others)]


def word_start(text: str, position: int) -> int:
    """The nearest place up to `position` where a cut splits no word or number."""
    if position >= len(text):
        return len(text)
    places = range(position, max(position - _LONGEST_WORD, -1), -1)
    return next((place for place in places if place == 0 or text[place - 1].isspace()), position)


def _word_end(text: str, position: int) -> int:
    places = range(position, position + _LONGEST_WORD)
    return next((place for place in places if place == len(text) or text[place].isspace()), position)


def _folded(text: str) -> str:
    """One character for each, so that positions hold in the text itself."""
    return text.translate({ord(letter): fold(letter)[:1] or letter for letter in set(text)} | {ord("’"): "'"})
