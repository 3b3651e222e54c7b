"""What must hold for every type: checked against the definitions, random shapes and published records."""

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from chartgate.clinical.cells import compile_cell, paths
from chartgate.clinical.layouts import BACKBONES, LAYOUTS
from chartgate.clinical.rows import COLUMNS, concepts_of, name_of, row, status_of, time_of, value_of
from chartgate.fhir.dates import span_of
from chartgate.fhir.definitions import PATIENT_LINKS, elements
from chartgate.fhir.exact_json import Number
from tests.clinical.samples import records
from tests.real_data import needs_real_data

SHARED_TYPES = {"Medication", "Practitioner", "PractitionerRole", "Organization", "Location"}
ODD_VALUES = [
    None,
    True,
    False,
    0,
    "",
    " ",
    "2020",
    "8480-6",
    "x " * 400,
    Number("1.23456789012"),
    [],
    {},
    [[]],
]


def test_every_readable_type_has_a_layout():
    assert set(LAYOUTS) == set(PATIENT_LINKS) | SHARED_TYPES


def test_every_path_is_defined():
    """Compiling resolves each path against the definitions."""
    for kind, layout in LAYOUTS.items():
        assert paths(kind, layout.name)
        assert all(compile_cell(kind, cell, "")({}) == "" for cell in (layout.value, layout.status))
        assert not layout.time or paths(kind, layout.time)
    assert all(compile_cell(kind, cell, "")({}) == "" for kind, cell in BACKBONES.items())
    with pytest.raises(KeyError, match="no element colour"):
        compile_cell("Observation", "code; is {component.colour}", "")


@pytest.mark.parametrize("kind", LAYOUTS)
def test_no_modifier_is_dropped(kind):
    samples = {
        "CodeableConcept": {"coding": [{"code": "mark"}]},
        "Extension": [{"url": "urn:mark"}],
        "Patient.link": [{"type": "mark"}],
    }
    modifiers = [element for element in elements(kind).values() if element.modifier]
    assert modifiers
    for element in modifiers:
        # Basic.code is the record's name.
        column = COLUMNS.index("name" if element.name == "code" else "status")
        if element.type == "boolean":
            assert row({"resourceType": kind, element.name: element.name != "active"})[column], element.name
        else:
            assert (
                "mark" in row({"resourceType": kind, element.name: samples.get(element.type, "mark")})[column]
            )


def misshapen(random, structure, depth):
    """Real element names, so that the readers are reached, with wrong shapes at every level."""
    defined = list(elements(structure).values())
    node = {}
    for element in random.sample(defined, len(defined) * 2 // 3 if len(defined) < 60 else 30):
        if depth and element.type != "Extension" and elements(element.type) and random.random() < 0.7:
            value = misshapen(random, element.type, depth - 1)
        else:
            value = random.choice(ODD_VALUES)
        node[element.name] = random.choice([value, value, [value], [value, random.choice(ODD_VALUES)]])
    return node


def assert_well_formed(cells):
    assert len(cells) == len(COLUMNS)
    assert all(cell is None or (type(cell) is str and 0 < len(cell) <= 300) for cell in cells)


@seed(1)
@settings(max_examples=20, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True))
def test_no_shape_raises(random):
    for kind in [*LAYOUTS, "Bundle", None, []]:
        resource = {**misshapen(random, kind or "Observation", 3), "resourceType": kind}
        medications = [misshapen(random, "Medication", 2) for _ in range(random.randrange(3))]
        assert_well_formed(row(resource, medications))
        assert all(type(concept) is dict for concept in concepts_of(resource, medications))
        assert "" not in (
            name_of(resource, medications),
            value_of(resource),
            status_of(resource),
            time_of(resource),
        )


@needs_real_data
@pytest.mark.parametrize(
    "folder", ["hl7-r4-examples", "us-core-examples", "vendor-sandboxes", "ips", "synthea-2019"]
)
def test_published_records_show_what_they_hold(folder):
    readable = [
        (resource, drugs) for resource, drugs in records(folder) if resource["resourceType"] in LAYOUTS
    ]
    assert readable
    for resource, drugs in readable:
        _, time, name, _, value, status = cells = row(resource, drugs)
        assert_well_formed(cells)
        assert (time is None) == (span_of(time_of(resource)) is None), cells
        assert resource.get("status", "") in (status or ""), cells
        if drugs:
            assert name != "unresolved" or len(drugs[0]) <= 3, cells
        if "value" in (quantity := resource.get("valueQuantity", {})):
            assert str(quantity["value"]) in value or "≈" in value, cells
