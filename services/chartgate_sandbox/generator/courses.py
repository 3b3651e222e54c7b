"""Diseases and how they run, allergies and vaccines. Codes are SNOMED CT unless named otherwise."""

from typing import NamedTuple

SNOMED = "http://snomed.info/sct"
RXNORM = "http://www.nlm.nih.gov/research/umls/rxnorm"


class Term(NamedTuple):
    code: str
    name: str


class Effect(NamedTuple):
    """How far the untreated disease has moved a measure at diagnosis, and how far in each year after."""

    measure: str
    at_diagnosis: float
    yearly: float = 0


class Step(NamedTuple):
    """A drug is added when the measure is above the limit, or at once if there is none."""

    drug: str
    measure: str = ""
    limit: float = 0


class Course(NamedTuple):
    """`chance` is of having it at all, for someone who has reached `from_age`."""

    term: Term
    chance: float
    from_age: int
    effects: tuple[Effect, ...] = ()
    steps: tuple[Step, ...] = ()
    each_visit: tuple[str, ...] = ()
    each_year: tuple[str, ...] = ()
    procedure: Term | None = None
    likelier_with: tuple[str, ...] = ()
    restricted: bool = False


class Illness(NamedTuple):
    """It passes in `days`. The first of `drugs` that the patient is not allergic to is prescribed."""

    term: Term
    yearly_chance: float
    days: int
    drugs: tuple[str, ...] = ()
    fever: float = 0
    from_age: int = 0
    only_with: str = ""
    emergency: bool = False
    procedure: Term | None = None


class Allergy(NamedTuple):
    system: str
    term: Term
    category: str
    reaction: Term
    severity: str


class Vaccine(NamedTuple):
    """A CVX code, given again after `every_years`."""

    term: Term
    from_age: int
    every_years: int
    uptake: float
    from_year: int = 0


COURSES = {
    "hypertension": Course(
        Term("59621000", "Essential hypertension"),
        chance=0.35,
        from_age=35,
        effects=(Effect("systolic", 30, 0.9), Effect("diastolic", 17, 0.2)),
        steps=(
            Step("lisinopril"),
            Step("amlodipine", "systolic", 139),
            Step("hydrochlorothiazide", "systolic", 139),
        ),
        each_year=("metabolic",),
    ),
    "diabetes": Course(
        Term("44054006", "Diabetes mellitus type 2"),
        chance=0.12,
        from_age=35,
        effects=(Effect("a1c", 2.8, 0.2), Effect("bmi", 4), Effect("triglycerides", 45)),
        steps=(Step("metformin"), Step("empagliflozin", "a1c", 7.5), Step("glipizide", "a1c", 8)),
        each_visit=("a1c",),
        each_year=("metabolic", "albuminuria"),
        procedure=Term("134395001", "Diabetic retinopathy screening"),
        likelier_with=("hypertension",),
    ),
    "hyperlipidemia": Course(
        Term("55822004", "Hyperlipidemia"),
        chance=0.2,
        from_age=40,
        effects=(Effect("ldl", 70, 0.5), Effect("triglycerides", 50), Effect("hdl", -8)),
        steps=(Step("atorvastatin"),),
        each_year=("lipids",),
        likelier_with=("diabetes",),
    ),
    "atrial fibrillation": Course(
        Term("49436004", "Atrial fibrillation"),
        chance=0.12,
        from_age=55,
        effects=(Effect("pulse", 26),),
        steps=(Step("warfarin"), Step("metoprolol", "pulse", 90)),
        each_visit=("inr",),
        each_year=("blood count",),
        procedure=Term("29303009", "Electrocardiographic procedure"),
        likelier_with=("hypertension",),
    ),
    "kidney disease": Course(
        Term("709044004", "Chronic kidney disease"),
        chance=0.07,
        from_age=55,
        effects=(
            Effect("creatinine", 0.65, 0.07),
            Effect("urea", 12, 1.2),
            Effect("albuminuria", 70, 14),
            Effect("hemoglobin", -1, -0.12),
            Effect("potassium", 0.3),
        ),
        steps=(Step("lisinopril"), Step("furosemide", "creatinine", 2)),
        each_visit=("metabolic",),
        each_year=("albuminuria", "hemoglobin"),
        likelier_with=("diabetes", "hypertension"),
    ),
    "asthma": Course(
        Term("195967001", "Asthma"),
        chance=0.09,
        from_age=5,
        steps=(Step("albuterol"), Step("fluticasone")),
        procedure=Term("127783003", "Spirometry"),
    ),
    "hypothyroidism": Course(
        Term("40930008", "Hypothyroidism"),
        chance=0.06,
        from_age=30,
        effects=(Effect("tsh", 8),),
        steps=(Step("levothyroxine"),),
        each_year=("tsh",),
    ),
    "depression": Course(
        Term("370143000", "Major depressive disorder"),
        chance=0.07,
        from_age=18,
        effects=(Effect("phq9", 12),),
        steps=(Step("sertraline"),),
        each_year=("phq9",),
        restricted=True,
    ),
}

ILLNESSES = {
    "sinusitis": Illness(Term("444814009", "Viral sinusitis"), 0.12, 14, fever=0.7),
    "bronchitis": Illness(Term("10509002", "Acute bronchitis"), 0.07, 18, ("acetaminophen",), fever=1.1),
    "strep throat": Illness(
        Term("43878008", "Streptococcal sore throat"),
        0.05,
        10,
        ("amoxicillin", "azithromycin"),
        fever=1.8,
        procedure=Term("117015009", "Throat culture"),
    ),
    "cystitis": Illness(
        Term("68566005", "Urinary tract infectious disease"),
        0.06,
        7,
        ("co-trimoxazole", "ciprofloxacin"),
        fever=0.6,
        from_age=18,
    ),
    "sprain": Illness(
        Term("44465007", "Sprain of ankle"),
        0.04,
        28,
        ("naproxen", "acetaminophen"),
        from_age=12,
        emergency=True,
        procedure=Term("19490002", "Ankle X-ray"),
    ),
    "asthma attack": Illness(
        Term("281239006", "Exacerbation of asthma"),
        0.25,
        7,
        ("prednisone",),
        only_with="asthma",
        emergency=True,
    ),
}

_HIVES = Term("247472004", "Wheal")
_ANAPHYLAXIS = Term("39579001", "Anaphylaxis")
_RASH = Term("271807003", "Eruption of skin")

ALLERGIES = {
    "penicillin": Allergy(RXNORM, Term("7984", "Penicillin V"), "medication", _HIVES, "moderate"),
    "sulfamethoxazole": Allergy(RXNORM, Term("10180", "Sulfamethoxazole"), "medication", _RASH, "mild"),
    "aspirin": Allergy(
        RXNORM, Term("1191", "Aspirin"), "medication", Term("56018004", "Wheezing"), "moderate"
    ),
    "peanut": Allergy(SNOMED, Term("762952008", "Peanut"), "food", _ANAPHYLAXIS, "severe"),
    "shellfish": Allergy(SNOMED, Term("735029006", "Shellfish"), "food", _HIVES, "moderate"),
    "latex": Allergy(SNOMED, Term("111088007", "Latex"), "environment", _RASH, "mild"),
    "bee venom": Allergy(SNOMED, Term("288328004", "Bee venom"), "environment", _ANAPHYLAXIS, "severe"),
}
NO_KNOWN_ALLERGY = Term("716186003", "No known allergy")

VACCINES = (
    Vaccine(Term("140", "Influenza, seasonal, injectable, preservative free"), 1, 1, 0.7),
    Vaccine(Term("115", "Tdap"), 11, 10, 0.3),
    Vaccine(Term("33", "pneumococcal polysaccharide vaccine, 23 valent"), 65, 99, 0.5),
    Vaccine(Term("213", "SARS-COV-2 (COVID-19) vaccine, UNSPECIFIED"), 12, 2, 0.5, from_year=2021),
)

CHECK_UP = Term("162673000", "General examination of patient")
FOLLOW_UP = Term("390906007", "Follow-up encounter")
SICK_VISIT = Term("185345009", "Encounter for symptom")
EMERGENCY = Term("50849002", "Emergency room admission")
COLONOSCOPY = Term("73761001", "Colonoscopy")
