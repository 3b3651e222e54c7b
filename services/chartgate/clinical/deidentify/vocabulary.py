"""The codes, names, units and places that may be shown: a server can put anything in these elements."""

import re
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import orjson

UCUM = "http://unitsofmeasure.org"
LOCAL_SYSTEM = "urn:chartgate:hidden"

_ICD_10, _ICD_9 = r"[A-Z]\d[0-9A-Z]\.?[0-9A-Z]{0,4}", r"[EV]?\d{2,3}\.?\d{0,2}"
_CPT, _UNII = r"\d{4}[0-9A-Z]", r"[0-9A-Z]{10}"
# Published terminologies that are too large to ship, and the shape of their codes.
_SHAPES = {
    "http://loinc.org": r"(L[AGLP])?\d{1,7}-\d",
    "http://snomed.info/sct": r"\d{6,18}",
    "http://www.nlm.nih.gov/research/umls/rxnorm": r"\d{1,8}",
    "http://hl7.org/fhir/sid/cvx": r"\d{1,3}",
    "http://hl7.org/fhir/sid/ndc": r"\d{10,11}|\d{4,5}-\d{3,4}(-\d{1,2})?",
    "http://hl7.org/fhir/sid/icd-10": _ICD_10,
    "http://hl7.org/fhir/sid/icd-10-cm": _ICD_10,
    "http://hl7.org/fhir/sid/icd-9-cm": _ICD_9,
    "http://www.cms.gov/Medicare/Coding/ICD10": r"[0-9BCDFGHX][0-9A-HJ-NP-Z]{6}",
    "http://www.ama-assn.org/go/cpt": _CPT,
    "urn:oid:2.16.840.1.113883.6.12": _CPT,
    "https://www.cms.gov/Medicare/Coding/HCPCSReleaseCodeSets": r"[A-Z]\d{4}",
    "http://www.ada.org/cdt": r"D\d{4}",
    "http://www.whocc.no/atc": r"[A-Z]\d\d([A-Z]{1,2}(\d\d)?)?",
    "http://fdasis.nlm.nih.gov": _UNII,
    "http://nucc.org/provider-taxonomy": r"\d{3}[0-9A-Z]{6}X",
    "http://dicom.nema.org/resources/ontology/DCM": r"\d{6}|[A-Z]{2,3}",
    "urn:iso:std:iso:11073:10101": r"\d{1,8}",
    "urn:ietf:bcp:47": r"[a-z]{2,3}(-[A-Z]{2})?",
}
_SHAPE_OF = {system: re.compile(shape, re.ASCII).fullmatch for system, shape in _SHAPES.items()}
_US_CORE = "http://hl7.org/fhir/us/core/CodeSystem/"
_US_CORE_CODES = {
    "condition-category": "problem health-concern",
    "careplan-category": "assess-plan",
    "us-core-documentreference-category": "clinical-note",
    "us-core-category": "sdoh functional-status disability-status cognitive-status",
}
# They decide whether a record counts, so they survive in any system, or as a concept's whole text.
_STATES = (
    "active recurrence relapse inactive remission resolved unconfirmed provisional differential confirmed "
    "refuted entered-in-error laboratory vital-signs social-history inpatient outpatient ambulatory emergency"
)
STATES = frozenset(_STATES.split())

_LONGEST_NAME = 255
# A date, a phone or record number, an e-mail address or a link.
_NOT_IN_A_NAME = re.compile(
    r"\d{4}-\d\d-\d\d|\b\d\d?/\d\d?/(19|20)\d\d\b|\d{3}[-. ]\d{2,3}[-. ]\d{4}|\d{8}|\w@\w|://"
)

_METRIC = "g gm l m mol eq s u iu pa hz v a gy sv bq ci kat osm osmol cal j w rad"
_OTHER_UNITS = (
    "% a y yr mo wk d h hr min sec year month week day hour minute second cel c f degf deg degree in i ft lb av "
    "oz us ounce pound inch gram kilogram milligram microgram mcg liter litre milliliter meter centimeter cc "
    "hg mmhg o cmh ph ppm ppb hpf lpf db diop diopter k x e unit per of beat breath bpm count cell copy copies "
    "score t z ratio index inr titer log pack tbl tab tablet cap capsule dose drop drp puff spray patch vial "
    "bag each ea actuat actuation tsp tbs creat rbc wbc total step nominal presence arb logmar"
)
_PREFIXES = ("", "k", "d", "c", "m", "u", "µ", "μ", "n", "p", "f")
_UNIT_WORDS = {prefix + unit for prefix in _PREFIXES for unit in _METRIC.split()} | set(_OTHER_UNITS.split())
_UNIT_SHAPE = re.compile(r"(?!.*\d{4})(?!.*\d[-/.]\d+[-/.]\d)[\w%#/*^.\-'°()\[\]{} ]{1,40}")
_UNIT_WORD = re.compile(r"[^\W\d_²³]+")

_US_STATES = (
    "Alabama,Alaska,Arizona,Arkansas,California,Colorado,Connecticut,Delaware,Florida,Georgia,Hawaii,Idaho,"
    "Illinois,Indiana,Iowa,Kansas,Kentucky,Louisiana,Maine,Maryland,Massachusetts,Michigan,Minnesota,"
    "Mississippi,Missouri,Montana,Nebraska,Nevada,New Hampshire,New Jersey,New Mexico,New York,North Carolina,"
    "North Dakota,Ohio,Oklahoma,Oregon,Pennsylvania,Puerto Rico,Rhode Island,South Carolina,South Dakota,"
    "Tennessee,Texas,Utah,Vermont,Virginia,Washington,West Virginia,Wisconsin,Wyoming"
)
# Elements of plain text that survive when they match, by their rule in table.py.
PATTERNS = {
    "state": re.compile(rf"[A-Z]{{2,3}}|(?i:{_US_STATES.replace(',', '|')})"),
    "country": re.compile(r"[A-Z]{2,3}|(?i:United States(?: of America)?)"),
    "currency": re.compile(r"[A-Z]{3}"),
    "time_of_day": re.compile(r"\d\d:\d\d:\d\d"),
    "media_type": re.compile(
        r"text/(?:plain|html|rtf|xml)|application/(?:pdf|xml|rtf|json|dicom)|image/(?:jpeg|png|gif|tiff)"
    ),
}


@cache
def _listed() -> dict[str, Any]:
    """HL7's own systems, each code with its name. Under "" are the values that R4 fixes for `code` elements."""
    table: dict[str, Any] = orjson.loads(files(__package__).joinpath("hl7_codes.json").read_bytes())
    return table | {
        _US_CORE + name: dict.fromkeys(codes.split(), "") for name, codes in _US_CORE_CODES.items()
    }


@cache
def fixed_codes() -> frozenset[str]:
    return frozenset(_listed()[""])


def is_public(system: str) -> bool:
    return system in _SHAPES or system in _listed()


def public_coding(system: str, code: str, display: str) -> dict[str, str] | None:
    """None for a local system, and for a code that its system cannot have."""
    if has_shape := _SHAPE_OF.get(system):
        if not has_shape(code):
            return None
        name = "" if len(display) > _LONGEST_NAME or _NOT_IN_A_NAME.search(display) else display
    elif not system or (name := _listed().get(system, {}).get(code)) is None:
        return None
    return {"system": system, "code": code, "display": name} if name else {"system": system, "code": code}


@lru_cache(maxsize=1024)
def is_plain_unit(text: str) -> bool:
    words = _UNIT_WORD.findall(text.lower()) if _UNIT_SHAPE.fullmatch(text) else None
    return words is not None and all(w in _UNIT_WORDS or w.removesuffix("s") in _UNIT_WORDS for w in words)
