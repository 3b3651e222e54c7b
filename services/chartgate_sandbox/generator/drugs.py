"""Drugs (RxNorm), and how far each moves the measures."""

from typing import NamedTuple


class Drug(NamedTuple):
    rxnorm: str
    name: str
    directions: str
    effects: tuple[tuple[str, float], ...] = ()
    allergen: str = ""
    raises_inr: bool = False


_DAILY = "1 tablet by mouth once daily"
_TWICE = "1 tablet by mouth twice daily"

DRUGS = {
    "metformin": Drug(
        "860975",
        "24 HR Metformin hydrochloride 500 MG Extended Release Oral Tablet",
        "2 tablets by mouth with the evening meal",
        (("a1c", -1.3),),
    ),
    "empagliflozin": Drug(
        "1545658", "empagliflozin 10 MG Oral Tablet", _DAILY, (("a1c", -0.7), ("systolic", -3), ("bmi", -0.8))
    ),
    "glipizide": Drug("310490", "Glipizide 5 MG Oral Tablet", _DAILY, (("a1c", -0.9), ("bmi", 0.5))),
    "lisinopril": Drug(
        "314076",
        "lisinopril 10 MG Oral Tablet",
        _DAILY,
        (("systolic", -13), ("diastolic", -7), ("potassium", 0.2)),
    ),
    "amlodipine": Drug(
        "197361", "amlodipine 5 MG Oral Tablet", _DAILY, (("systolic", -10), ("diastolic", -5))
    ),
    "hydrochlorothiazide": Drug(
        "310798",
        "Hydrochlorothiazide 25 MG Oral Tablet",
        _DAILY,
        (("systolic", -9), ("diastolic", -4), ("potassium", -0.3)),
    ),
    "furosemide": Drug("313988", "Furosemide 40 MG Oral Tablet", _DAILY, (("systolic", -4),)),
    "atorvastatin": Drug(
        "617310", "atorvastatin 20 MG Oral Tablet", _DAILY, (("ldl", -68), ("triglycerides", -25))
    ),
    "warfarin": Drug(
        "855332", "Warfarin Sodium 5 MG Oral Tablet", f"{_DAILY}; adjust to INR 2 to 3", (("inr", 1.45),)
    ),
    "metoprolol": Drug(
        "866412",
        "24 HR metoprolol succinate 100 MG Extended Release Oral Tablet",
        _DAILY,
        (("pulse", -22), ("systolic", -4)),
    ),
    "albuterol": Drug(
        "2123111",
        "NDA020503 200 ACTUAT Albuterol 0.09 MG/ACTUAT Metered Dose Inhaler",
        "2 puffs every 4 to 6 hours as needed for wheezing",
    ),
    "fluticasone": Drug(
        "895994",
        "120 ACTUAT Fluticasone propionate 0.044 MG/ACTUAT Metered Dose Inhaler",
        "2 puffs twice daily",
    ),
    "levothyroxine": Drug(
        "966222", "Levothyroxine Sodium 0.075 MG Oral Tablet", f"{_DAILY}, before breakfast", (("tsh", -7.5),)
    ),
    "sertraline": Drug("312941", "Sertraline 50 MG Oral Tablet", _DAILY, (("phq9", -8),)),
    "prednisone": Drug("312615", "prednisone 20 MG Oral Tablet", f"{_DAILY} for 5 days"),
    "amoxicillin": Drug(
        "308191",
        "Amoxicillin 500 MG Oral Capsule",
        "1 capsule by mouth twice daily for 10 days",
        allergen="penicillin",
    ),
    "azithromycin": Drug(
        "308460", "Azithromycin 250 MG Oral Tablet", "2 tablets by mouth today, then 1 daily for 4 days"
    ),
    "co-trimoxazole": Drug(
        "198335",
        "Sulfamethoxazole 800 MG / Trimethoprim 160 MG Oral Tablet",
        f"{_TWICE} for 3 days",
        allergen="sulfamethoxazole",
        raises_inr=True,
    ),
    "ciprofloxacin": Drug(
        "309309", "Ciprofloxacin 500 MG Oral Tablet", f"{_TWICE} for 3 days", raises_inr=True
    ),
    "naproxen": Drug(
        "849574", "Naproxen sodium 220 MG Oral Tablet", f"{_TWICE} for 7 days", allergen="aspirin"
    ),
    "acetaminophen": Drug(
        "313782",
        "Acetaminophen 325 MG Oral Tablet",
        "1 tablet by mouth every 6 hours as needed, for up to 7 days",
    ),
}
