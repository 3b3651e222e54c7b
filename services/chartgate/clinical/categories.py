"""A record's category, by its code or in the words that people use for it."""

from chartgate.clinical.labels import Label, label_of
from chartgate.clinical.matching import Matcher, words
from chartgate.clinical.values import join
from chartgate.fhir.elements import select
from chartgate.fhir.exact_json import Json

# By `words`, which drops a plural's s.
_ALSO_CODED = {
    "lab": "laboratory,LAB",
    "laboratory": "laboratory,LAB",
    "vital": "vital-signs",
    "vital sign": "vital-signs",
    "radiology": "RAD,LP29684-5",
    "imaging": "RAD,LP29684-5",
    "drug": "medication",
    "inpatient": "IMP,ACUTE,NONAC",
    "outpatient": "AMB",
    "ambulatory": "AMB",
    "emergency": "EMER",
    "ed": "EMER",
    "er": "EMER",
}
_OBSERVATION_CATEGORIES = ("laboratory", "vital-signs")


class Category:
    """`observation_code` is set when the words mean one standard category, which a server can be asked for."""

    def __init__(self, text: str) -> None:
        codes = [_ALSO_CODED.get(" ".join(words(part)), "") for part in text.split(",")]
        self._matcher = Matcher(text.replace(",", "|"), join(",", codes))
        standard = (code for code in _OBSERVATION_CATEGORIES if all(code in each for each in codes))
        self.observation_code = next(standard, "")

    def holds(self, resource: Json) -> bool:
        return not self._matcher or any(map(self._matcher.how, categories_of(resource)))


def categories_of(resource: Json) -> list[Label]:
    """An Encounter's is its class."""
    if resource["resourceType"] == "Encounter":
        return [label_of({"coding": [coding]}) for coding in select(resource, ("class",))]
    found = select(resource, ("category",))
    return [label_of({"coding": [{"code": each}]} if type(each) is str else each) for each in found]
