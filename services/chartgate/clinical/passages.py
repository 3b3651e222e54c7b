"""The parts of a text that hold some words, as (start, stop)."""

import re

from chartgate.fhir.words import fold

# Enough on each side to take in a heading or a "no history of".
CONTEXT = 200
_LONGEST_WORD = 40


def passages(text: str, wanted: str) -> list[tuple[int, int]]:
    """Wherever all the words stand near each other, whatever their order, case or accents."""
    folded = _folded(text)
    words = [word.strip("\"'“”,;:?") or word for word in _folded(wanted).split()]
    anchor, *others = sorted(words or [wanted], key=len, reverse=True)
    reach = CONTEXT + len(wanted)
    spans: list[tuple[int, int]] = []
    for match in re.finditer(re.escape(anchor), folded):
        start, stop = max(match.start() - reach, 0), min(match.end() + reach, len(text))
        if all(folded.find(word, start, stop) >= 0 for word in others):
            if spans and start <= spans[-1][1] + 2 * _LONGEST_WORD:
                start = spans.pop()[0]
            spans.append((start, stop))
    return [(word_start(text, start), _word_end(text, stop)) for start, stop in spans]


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
