"""What the audit shows of a grant."""

import pytest

from chartgate.identity.grant import Grant

HASHES = {"Patient/42": "OWN", "Patient/7": "OTHER", "Patient/e63wRTb": "LONG", "42": "VALUE"}


def grant(caller="c", patient="42", scopes=()):
    return Grant(caller=caller, access="patient" if patient else "clinician", patient=patient, scopes=scopes)


@pytest.mark.parametrize(
    ("caller", "patient", "shown"),
    [
        ("smart:Patient/42", "42", "smart:Patient/OWN"),
        ("smart:https://fhir.example/r4/Patient/42", None, "smart:https://fhir.example/r4/Patient/OWN"),
        ("smart:Patient/7", "42", "smart:Patient/OTHER"),
        ("oidc:42", "42", "oidc:OWN"),
        ("oidc:portal|42", "42", "oidc:portal|OWN"),
        ("oidc:usere63wrtb", "e63wRTb", "oidc:userLONG"),
        ("smart:Practitioner/1425", "42", "smart:Practitioner/1425"),
        ("oidc:dr-lee", None, "oidc:dr-lee"),
    ],
)
def test_a_name_holds_no_patients_id(caller, patient, shown):
    assert grant(caller, patient).audit_name(HASHES.get) == shown


def test_scopes_hold_no_patients_id():
    shown = {
        "launch/patient": "launch/patient",
        "patient/*.rs": "patient/*.rs",
        "patient/Observation.rs?category=s|laboratory": "patient/Observation.rs?category=s|laboratory",
        "user/Patient.r?_id=42": "user/Patient.r?_id=VALUE",
        "user/*.rs?status=final&patient=Patient/7": "user/*.rs?status=final&patient=OTHER",
        "launch/patient/7": "launch/patient/OTHER",
        "chart:42": "chart:OWN",
    }
    assert grant(scopes=tuple(shown)).audit_scopes(HASHES.get) == list(shown.values())
