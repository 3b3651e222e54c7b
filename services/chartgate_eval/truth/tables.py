"""The tables that questions state in full. They are model-written and incomplete: no clinical reference."""

INTERACTIONS = {
    "warfarin": (
        "amiodarone", "aspirin", "ciprofloxacin", "clopidogrel", "fluconazole", "ibuprofen",
        "metronidazole", "naproxen", "sertraline", "simvastatin", "sulfamethoxazole",
    ),
    "lisinopril": ("ibuprofen", "lithium", "losartan", "naproxen", "spironolactone", "trimethoprim"),
    "simvastatin": ("amiodarone", "amlodipine", "clarithromycin", "diltiazem", "verapamil", "warfarin"),
    "metformin": ("ciprofloxacin", "furosemide", "hydrochlorothiazide", "insulin", "prednisone"),
}  # fmt: skip

AVOIDED_WITH_ALLERGY = {
    "penicillin": ("penicillin", "amoxicillin", "ampicillin"),
    "aspirin": ("aspirin", "ibuprofen", "naproxen"),
    "sulfamethoxazole": ("sulfamethoxazole", "hydrochlorothiazide", "furosemide"),
    "lisinopril": ("lisinopril", "enalapril"),
}

TREATMENTS = {
    "hypertension": ("amlodipine", "atenolol", "hydrochlorothiazide", "lisinopril", "losartan"),
    "hyperlipidemia": ("atorvastatin", "pravastatin", "simvastatin"),
    "atrial fibrillation": ("digoxin", "metoprolol", "verapamil", "warfarin"),
    "asthma": ("albuterol", "budesonide", "fluticasone"),
}

# Things to ask about that most charts lack, so that "none on file" is sometimes right.
SELDOM_HELD = {
    "Observation": (
        ("2857-1", "Prostate specific antigen"), ("2276-4", "Ferritin"), ("3084-1", "Urate"),
        ("14334-7", "Lithium level"),
    ),
    "Condition": (("90560007", "Gout"), ("49049000", "Parkinson's disease"), ("9014002", "Psoriasis")),
    "MedicationRequest": (
        ("197319", "Allopurinol 100 MG Oral Tablet"), ("198051", "Omeprazole 20 MG Oral Capsule"),
    ),
    "DiagnosticReport": (("24325-3", "Hepatic function panel"), ("24348-5", "Free T4 and TSH panel")),
}  # fmt: skip
