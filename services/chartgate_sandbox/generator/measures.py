"""Vital signs and laboratory tests (LOINC, UCUM), with the values of a healthy adult."""

from typing import NamedTuple


class OtherUnit(NamedTuple):
    """What an outside clinic reports in. LOINC has separate codes for mass and moles."""

    unit: str
    factor: float
    places: int
    loinc: str = ""
    name: str = ""


class Measure(NamedTuple):
    """`spread` is the standard deviation between people, and about half of it shows between visits."""

    loinc: str
    name: str
    unit: str
    places: int
    mean: float
    spread: float
    low: float | None = None
    high: float | None = None
    other: OtherUnit | None = None
    category: str = "laboratory"


class Panel(NamedTuple):
    loinc: str
    name: str
    measures: tuple[str, ...]


_VITAL = "vital-signs"
_PLASMA = "in Serum or Plasma"

MEASURES = {
    "systolic": Measure("8480-6", "Systolic blood pressure", "mm[Hg]", 0, 117, 7, category=_VITAL),
    "diastolic": Measure("8462-4", "Diastolic blood pressure", "mm[Hg]", 0, 74, 5, category=_VITAL),
    "pulse": Measure("8867-4", "Heart rate", "/min", 0, 72, 8, category=_VITAL),
    "breathing": Measure("9279-1", "Respiratory rate", "/min", 0, 15, 1, category=_VITAL),
    "bmi": Measure("39156-5", "Body mass index (BMI) [Ratio]", "kg/m2", 1, 26, 3, category=_VITAL),
    "height": Measure(
        "8302-2", "Body height", "cm", 1, 169, 6, other=OtherUnit("[in_i]", 1 / 2.54, 1), category=_VITAL
    ),
    "weight": Measure(
        "29463-7", "Body weight", "kg", 1, 75, 12, other=OtherUnit("[lb_av]", 2.20462, 1), category=_VITAL
    ),
    "temperature": Measure("8310-5", "Body temperature", "Cel", 1, 36.8, 0.2, category=_VITAL),
    "a1c": Measure("4548-4", "Hemoglobin A1c/Hemoglobin.total in Blood", "%", 1, 5.2, 0.35, 4.0, 5.6),
    "glucose": Measure(
        "2345-7",
        f"Glucose [Mass/volume] {_PLASMA}",
        "mg/dL",
        0,
        88,
        7,
        70,
        99,
        OtherUnit("mmol/L", 1 / 18.016, 1, "14749-6", f"Glucose [Moles/volume] {_PLASMA}"),
    ),
    "creatinine": Measure(
        "2160-0",
        f"Creatinine [Mass/volume] {_PLASMA}",
        "mg/dL",
        2,
        0.85,
        0.08,
        0.6,
        1.3,
        OtherUnit("umol/L", 88.42, 0, "14682-9", f"Creatinine [Moles/volume] {_PLASMA}"),
    ),
    "egfr": Measure(
        "98979-8",
        "Glomerular filtration rate/1.73 sq M.predicted by Creatinine (CKD-EPI 2021)",
        "mL/min/{1.73_m2}",
        0,
        95,
        0,
        60,
    ),
    "sodium": Measure("2951-2", f"Sodium [Moles/volume] {_PLASMA}", "mmol/L", 0, 140, 2, 136, 145),
    "urea": Measure("3094-0", f"Urea nitrogen [Mass/volume] {_PLASMA}", "mg/dL", 0, 13, 2.5, 7, 20),
    "potassium": Measure("2823-3", f"Potassium [Moles/volume] {_PLASMA}", "mmol/L", 1, 4.2, 0.3, 3.5, 5.1),
    "cholesterol": Measure("2093-3", f"Cholesterol [Mass/volume] {_PLASMA}", "mg/dL", 0, 175, 0, high=199),
    "ldl": Measure(
        "13457-7", f"Cholesterol in LDL [Mass/volume] {_PLASMA} by calculation", "mg/dL", 0, 100, 14, high=129
    ),
    "hdl": Measure("2085-9", f"Cholesterol in HDL [Mass/volume] {_PLASMA}", "mg/dL", 0, 55, 8, 40),
    "triglycerides": Measure(
        "2571-8", f"Triglyceride [Mass/volume] {_PLASMA}", "mg/dL", 0, 115, 22, high=149
    ),
    "hemoglobin": Measure(
        "718-7", "Hemoglobin [Mass/volume] in Blood", "g/dL", 1, 14, 0.8, 12, 17.5, OtherUnit("g/L", 10, 0)
    ),
    "leukocytes": Measure(
        "6690-2", "Leukocytes [#/volume] in Blood by Automated count", "10*3/uL", 1, 7, 1.1, 4.5, 11
    ),
    "platelets": Measure(
        "777-3", "Platelets [#/volume] in Blood by Automated count", "10*3/uL", 0, 260, 40, 150, 400
    ),
    "inr": Measure(
        "6301-6", "INR in Platelet poor plasma by Coagulation assay", "{INR}", 1, 1, 0.05, 0.8, 1.2
    ),
    "tsh": Measure("3016-3", f"Thyrotropin [Units/volume] {_PLASMA}", "m[IU]/L", 2, 2, 0.45, 0.4, 4.5),
    "albuminuria": Measure("9318-7", "Albumin/Creatinine [Mass Ratio] in Urine", "mg/g", 0, 12, 3, high=29),
    "phq9": Measure(
        "44261-6",
        "Patient Health Questionnaire 9 item (PHQ-9) total score [Reported]",
        "{score}",
        0,
        3,
        1.5,
        category="survey",
    ),
}

PANELS = {
    "metabolic": Panel(
        "51990-0",
        "Basic metabolic panel - Blood",
        ("glucose", "urea", "creatinine", "egfr", "sodium", "potassium"),
    ),
    "lipids": Panel(
        "24331-1", "Lipid 1996 panel - Serum or Plasma", ("cholesterol", "ldl", "hdl", "triglycerides")
    ),
    "blood count": Panel(
        "58410-2", "CBC panel - Blood by Automated count", ("hemoglobin", "leukocytes", "platelets")
    ),
}
