"""Who the patients are, and the clinics and clinicians that they share."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from chartgate.fhir.exact_json import Json
from chartgate_sandbox.generator.courses import ALLERGIES, COURSES

FIRST_DAY = date(2019, 1, 1)
LAST_DAY = date(2026, 11, 30)
YEAR = timedelta(days=365.25)

# fmt: off
_GIVEN = {
    "female": ("Ana", "Amara", "Beatriz", "Chloé", "Dorothy", "Elena", "Fatima", "Grace", "Hannah", "Imani",
               "Joan", "Keiko", "Linh", "Margaret", "Nadia", "Olivia", "Priya", "Ruth", "Siobhán", "Zoë"),
    "male": ("Aaron", "André", "Bao", "Carlos", "Dmitri", "Elijah", "Frank", "George", "Hassan", "Isaac",
             "José", "Kwame", "Liam", "Marcus", "Noah", "Omar", "Patrick", "Ravi", "Samuel", "Walter"),
}
_FAMILY = ("Abbott", "Alvarez", "Baptiste", "Becker", "Chen", "Costa", "D'Amico", "Da Silva", "Dubois",
           "Fitzgerald", "Goldberg", "Haddad", "Ivanov", "Jensen", "Kim", "Kowalski", "Lindqvist", "MacLeod",
           "Mensah", "Muñoz", "Nguyen", "O'Connell", "Okafor", "Patel", "Quinn", "Reyes-Hall", "Schmidt",
           "Tanaka", "Thompson", "Underwood", "Vasquez", "Whitaker", "Yilmaz", "Young", "Zimmerman")
_STREETS = ("Alder Way", "Birch Hollow", "Cedar Row", "Foundry Lane", "Harbor Walk", "Orchard Rise")
_TOWNS = (("Worcester", "01608"), ("Springfield", "01103"), ("Lowell", "01852"), ("Quincy", "02169"))
# fmt: on
_CLINICIANS = 12


class Case(NamedTuple):
    gender: str
    birth_year: int
    diseases: tuple[str, ...]
    allergies: tuple[str, ...] = ()
    recent_illness: str = ""
    dies: bool = False


# The first patients show one thing each under every seed, so that a demo or a test can count on it.
_SHOWCASES = {
    1: Case("female", 1961, ("hypertension", "diabetes", "hyperlipidemia"), ("penicillin", "peanut")),
    2: Case("male", 1949, ("hypertension", "atrial fibrillation"), recent_illness="cystitis"),
    3: Case("female", 2012, ("asthma",), ("bee venom",), recent_illness="asthma attack"),
    4: Case("male", 1941, ("hypertension", "kidney disease"), ("sulfamethoxazole",), dies=True),
    5: Case("female", 1985, ("hypothyroidism", "depression")),
}


@dataclass(frozen=True)
class Person:
    number: int
    given: str
    family: str
    gender: str
    born: date
    died: date | None
    street: str
    clinician: int
    onsets: dict[str, date]
    allergies: tuple[str, ...]
    recent_illness: str

    @property
    def is_showcase(self) -> bool:
        return self.number in _SHOWCASES

    def age(self, day: date) -> float:
        return (day - self.born) / YEAR


def draw_person(number: int, random: Random) -> Person:
    case = _SHOWCASES.get(number) or _draw_case(random)
    born = date(case.birth_year, 1, 1) + timedelta(days=random.randrange(365))
    died = LAST_DAY - timedelta(days=random.randrange(30, 1000)) if case.dies else None
    latest = FIRST_DAY if number in _SHOWCASES else (died or LAST_DAY) - YEAR
    onsets = {}
    for name in case.diseases:
        earliest = min(max(born + COURSES[name].from_age * YEAR, FIRST_DAY - 4 * YEAR), latest)
        onsets[name] = earliest + (latest - earliest) * random.random()
    return Person(
        number=number,
        given=random.choice(_GIVEN[case.gender]),
        family=random.choice(_FAMILY),
        gender=case.gender,
        born=born,
        died=died,
        street=f"{random.randrange(1, 400)} {random.choice(_STREETS)}",
        clinician=random.randrange(_CLINICIANS),
        onsets=onsets,
        allergies=case.allergies,
        recent_illness=case.recent_illness,
    )


def _draw_case(random: Random) -> Case:
    age = int(random.triangular(11, 92, 60))
    diseases: list[str] = []
    for name, course in COURSES.items():
        chance = course.chance * (1 + sum(other in diseases for other in course.likelier_with))
        if age > course.from_age + 4 and random.random() < chance:
            diseases.append(name)
    allergies = random.sample(list(ALLERGIES), random.choices((0, 1, 2), (70, 22, 8))[0])
    dies = random.random() < (age / 100) ** 5 / 2
    gender = random.choice(list(_GIVEN))
    return Case(gender, LAST_DAY.year - age, tuple(diseases), tuple(allergies), dies=dies)


def patient(person: Person) -> Json:
    record: Json = {
        "resourceType": "Patient",
        "id": f"patient-{person.number}",
        "identifier": [
            {
                "type": {
                    "coding": [{"system": "http://terminology.hl7.org/CodeSystem/v2-0203", "code": "MR"}]
                },
                "system": "http://hospital.example.org/mrn",
                "value": f"MRN{person.number:07}",
            }
        ],
        "name": [{"use": "official", "family": person.family, "given": [person.given]}],
        "telecom": [{"system": "phone", "value": f"508-555-01{person.number % 100:02}", "use": "home"}],
        "gender": person.gender,
        "birthDate": person.born.isoformat(),
        "address": [{"line": [person.street], **_town(person.clinician)}],
        "generalPractitioner": [clinician(person.clinician)],
        "managingOrganization": clinic(person.clinician),
    }
    if person.died:
        record["deceasedDateTime"] = person.died.isoformat()
    return record


def clinician(index: int) -> Json:
    _, given, family = _clinician_name(index)
    return {"reference": f"Practitioner/practitioner-{index + 1}", "display": f"Dr. {given} {family}"}


def clinic(clinician_index: int) -> Json:
    index = clinician_index % len(_TOWNS)
    return {
        "reference": f"Organization/organization-{index + 1}",
        "display": f"{_TOWNS[index][0]} Sample Clinic",
    }


def directory() -> Iterator[Json]:
    for index in range(len(_TOWNS)):
        yield {
            "resourceType": "Organization",
            "id": f"organization-{index + 1}",
            "active": True,
            "name": clinic(index)["display"],
            "address": [_town(index)],
        }
    for index in range(_CLINICIANS):
        gender, given, family = _clinician_name(index)
        yield {
            "resourceType": "Practitioner",
            "id": f"practitioner-{index + 1}",
            "identifier": [{"system": "http://hl7.org/fhir/sid/us-npi", "value": f"99990000{index:02}"}],
            "active": True,
            "name": [{"family": family, "given": [given], "prefix": ["Dr."]}],
            "telecom": [{"system": "email", "value": f"clinician{index + 1}@example.org", "use": "work"}],
            "gender": gender,
        }


def _clinician_name(index: int) -> tuple[str, str, str]:
    """Apart from the patients' names, so that a search for one never turns up the other."""
    family = ("Ashworth", "Bellamy", "Castellan", "Drummond", "Everly", "Fairbanks")[index // 2]
    return ("male", "Tobias", family) if index % 2 else ("female", "Miriam", family)


def _town(clinician_index: int) -> Json:
    city, postal_code = _TOWNS[clinician_index % len(_TOWNS)]
    return {"city": city, "state": "MA", "postalCode": postal_code, "country": "US"}
