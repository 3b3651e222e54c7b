"""What people say, and what charts call it. The table is model-written, and no clinician has reviewed it.

Phrases are separated by `; `. A phrase matches a name that has all its words; in double quotes, only that name.
"""

from typing import NamedTuple


class Synonym(NamedTuple):
    names: str = ""  # Each finds all the others.
    said: str = ""  # These find the rest, but are too short or too loose to look for themselves.
    finds: str = ""  # These are found, but are narrower, so they do not find the rest.
    loinc: str = ""
    unless: str = ""  # Names with these words mean something else.
    is_class: bool = False  # `finds` lists members, and there are always others.


def _drug_class(said: str, members: str, unless: str = "") -> Synonym:
    return Synonym(said=said, finds=members, unless=unless, is_class=True)


_GLUCOSE = 'glucose blood; glucose serum; glucose plasma; glucose capillary; glucose fasting; "glucose"'
_STATINS = "atorvastatin; simvastatin; rosuvastatin; pravastatin; lovastatin; pitavastatin; fluvastatin"
_ANTICOAGULANTS = (
    "warfarin; apixaban; rivaroxaban; dabigatran; edoxaban; heparin; enoxaparin; dalteparin; fondaparinux; "
    "argatroban; bivalirudin"
)
_BETA_BLOCKERS = "metoprolol; atenolol; carvedilol; bisoprolol; propranolol; labetalol; nebivolol; nadolol; esmolol; sotalol"
_ACE_INHIBITORS = "lisinopril; enalapril; ramipril; captopril; benazepril; perindopril; quinapril"
_NSAIDS = "ibuprofen; naproxen; diclofenac; ketorolac; meloxicam; celecoxib; indomethacin; aspirin"
_OPIOIDS = (
    "morphine; oxycodone; hydrocodone; hydromorphone; fentanyl; codeine; tramadol; methadone; buprenorphine; "
    "meperidine; oxymorphone; tapentadol; alfentanil; remifentanil; sufentanil"
)
_INSULINS = "glargine; lispro; insulin aspart; detemir; degludec; glulisine; humulin; novolin"
_PENICILLINS = "penicillin; amoxicillin; ampicillin; piperacillin; nafcillin; oxacillin; dicloxacillin"
_SULFAS = "sulfa; sulfonamide; sulfamethoxazole; sulfadiazine; sulfasalazine; sulfacetamide"

TESTS = (
    Synonym(
        "a1c; hba1c; hgba1c; glycated hemoglobin; glycosylated hemoglobin; glycohemoglobin",
        said="hemoglobin a1c; haemoglobin a1c; hb a1c; hgb a1c; glycated haemoglobin",
        loinc="4548-4 4549-2 17856-6 59261-8 41995-2",
    ),
    Synonym("blood pressure; bp", loinc="85354-9 55284-4 8480-6 8462-4", unless="partial pressure"),
    Synonym("systolic blood pressure; systolic bp; sbp", said="systolic", loinc="8480-6"),
    Synonym("diastolic blood pressure; diastolic bp; dbp", said="diastolic", loinc="8462-4"),
    Synonym(
        "blood sugar",
        said="sugar; blood glucose; bg",
        finds=_GLUCOSE,
        loinc="2339-0 2345-7 15074-8 14749-6 41653-7 1558-6",
    ),
    Synonym(
        "heart rate; pulse rate",
        said="pulse; hr; heartbeat",
        loinc="8867-4",
        unless='oxygen; o2; spo2; pulse ox; "pulse oximetry"; pulse pressure',
    ),
    Synonym("respiratory rate; respiration rate; breathing rate", said="rr; resp rate", loinc="9279-1"),
    Synonym("temperature", said="temp; body temperature", loinc="8310-5 8331-1"),
    Synonym(
        "oxygen saturation; spo2; o2 saturation; pulse oximetry",
        said="o2 sat; oxygen sat; pulse ox; blood oxygen",
        loinc="2708-6 59408-5",
    ),
    Synonym("body weight", said="weight; wt", loinc="29463-7 3141-9"),
    Synonym("body height", said="height; ht", loinc="8302-2"),
    Synonym("bmi; body mass index", loinc="39156-5"),
    Synonym("ldl; low density lipoprotein", said="bad cholesterol", loinc="18262-6 13457-7 2089-1"),
    Synonym("hdl; high density lipoprotein", said="good cholesterol", loinc="2085-9"),
    Synonym("total cholesterol", loinc="2093-3 14647-2"),
    Synonym("triglyceride", said="tg; trig", loinc="2571-8"),
    Synonym(said="lipid; lipid panel", finds="cholesterol; triglyceride; ldl; hdl"),
    Synonym("creatinine", said="cr; creat", loinc="2160-0 38483-4 14682-9", unless="clearance; glomerular"),
    Synonym("egfr; gfr; glomerular filtration rate", loinc="33914-3 62238-1 98979-8"),
    Synonym(said="kidney function; renal function", finds="creatinine; glomerular filtration; egfr"),
    Synonym("bun; urea nitrogen", said="blood urea nitrogen", loinc="3094-0 6299-2"),
    Synonym("inr; international normalized ratio", loinc="6301-6 34714-6"),
    Synonym("tsh; thyrotropin; thyroid stimulating hormone", loinc="3016-3"),
    Synonym("t4; thyroxine"),
    Synonym("hemoglobin; haemoglobin; hgb", said="hb", loinc="718-7", unless="a1c"),
    Synonym("hematocrit; haematocrit; hct", loinc="4544-3"),
    Synonym("wbc; leukocyte; white blood cell", said="white count; white cell count", loinc="6690-2"),
    Synonym("rbc; erythrocyte; red blood cell", loinc="789-8"),
    Synonym("platelet; plt", said="platelet count", loinc="777-3"),
    Synonym("cbc; complete blood count; full blood count", loinc="58410-2"),
    Synonym("potassium", said="k", finds='"k"', loinc="2823-3 6298-4"),
    Synonym("sodium", said="na", finds='"na"', loinc="2951-2 2947-0"),
    Synonym("alt; sgpt; alanine aminotransferase", loinc="1742-6"),
    Synonym("ast; sgot; aspartate aminotransferase", loinc="1920-8"),
    Synonym("alp; alkaline phosphatase", said="alk phos", loinc="6768-6"),
    Synonym("crp; c reactive protein", loinc="1988-5"),
    Synonym("psa; prostate specific antigen; prostate specific ag", loinc="2857-1"),
    Synonym("bnp; natriuretic peptide", finds="probnp"),
    Synonym("ejection fraction; lvef", said="ef", loinc="10230-1"),
    Synonym("b12; cobalamin; cyanocobalamin; vitamin b 12"),
    Synonym(said="smoking; smoker; tobacco", finds="smoking; tobacco", loinc="72166-2"),
    Synonym("ecg; ekg; electrocardiogram; electrocardiography"),
    Synonym("x ray; xray; radiograph; radiography"),
    Synonym("ct; computed tomography", said="cat scan; ct scan"),
    Synonym("mri; magnetic resonance"),
    Synonym("mammogram; mammography"),
)

CONDITIONS = (
    Synonym(
        "hypertension; high blood pressure; htn",
        said="high bp",
        finds="hypertensive",
        unless="portal; pulmonary hypertension; intracranial hypertension; ocular hypertension; venous hypertension",
    ),
    Synonym("diabetes; diabetic", said="dm"),
    Synonym("type 2 diabetes; type ii diabetes; t2dm", said="dm2; t2d"),
    Synonym("type 1 diabetes; type i diabetes; t1dm", said="dm1; t1d"),
    Synonym("hyperlipidemia; high cholesterol", finds="hypercholesterolemia; dyslipidemia"),
    Synonym(
        "myocardial infarction; heart attack", said="mi", finds="stemi; nstemi; subendocardial infarction"
    ),
    Synonym(
        "stroke; cerebrovascular accident; cva", finds="cerebral infarction", unless="heat; stroke volume"
    ),
    Synonym("atrial fibrillation; afib", said="af; a fib"),
    Synonym("heart failure; chf; cardiac failure"),
    Synonym("coronary artery disease; coronary heart disease; coronary arteriosclerosis", said="cad"),
    Synonym("copd; chronic obstructive", finds="emphysema"),
    Synonym("ckd; chronic kidney disease; chronic renal disease"),
    Synonym("kidney; renal"),
    Synonym("uti; urinary tract infection", finds="cystitis; pyelonephritis"),
    Synonym("gerd; gastroesophageal reflux; esophageal reflux", said="acid reflux"),
    Synonym("dvt; deep vein thrombosis; deep venous thrombosis"),
    Synonym(
        "cancer; malignant; malignancy",
        finds="carcinoma; melanoma; lymphoma; leukemia; sarcoma",
        unless="malignant hypertension; malignant hypertensive; hyperthermia; neuroleptic; screening",
    ),
    Synonym("depression; depressive"),
    Synonym("anemia; anaemia"),
    Synonym("influenza; flu", said="flu shot; flu vaccine"),
    Synonym("covid; covid19; sars cov 2", said="covid 19; covid vaccine; covid shot"),
    Synonym("tetanus", said="tetanus shot", finds="td; tdap; dtap"),
    Synonym("shingles; zoster"),
    Synonym("emergency", said="er; ed; emergency room; emergency department", finds="emer"),
)

DRUGS = (
    Synonym("warfarin; coumadin; jantoven"),
    Synonym("acetaminophen; paracetamol; tylenol", said="apap", finds="percocet; vicodin; norco"),
    Synonym("ibuprofen; advil; motrin"),
    Synonym("naproxen; aleve"),
    Synonym("aspirin; acetylsalicylic acid", said="asa"),
    Synonym("metformin; glucophage"),
    Synonym("atorvastatin; lipitor"),
    Synonym("simvastatin; zocor"),
    Synonym("rosuvastatin; crestor"),
    Synonym("furosemide; frusemide; lasix"),
    Synonym("hydrochlorothiazide; hctz"),
    Synonym("levothyroxine; synthroid"),
    Synonym("albuterol; salbutamol; ventolin"),
    Synonym("epinephrine; adrenaline", said="epipen"),
    Synonym("clopidogrel; plavix"),
    Synonym("apixaban; eliquis"),
    Synonym("rivaroxaban; xarelto"),
    Synonym("enoxaparin; lovenox"),
    Synonym("amlodipine; norvasc"),
    Synonym("omeprazole; prilosec"),
    Synonym("sertraline; zoloft"),
    Synonym("dabigatran; pradaxa"),
    Synonym("edoxaban; savaysa"),
    Synonym("fondaparinux; arixtra"),
    Synonym("pravastatin; pravachol"),
    Synonym("metoprolol; lopressor; toprol"),
    Synonym("carvedilol; coreg"),
    Synonym("lisinopril; zestril; prinivil"),
    Synonym("celecoxib; celebrex"),
    Synonym("ketorolac; toradol"),
    Synonym("diclofenac; voltaren"),
    Synonym("meloxicam; mobic"),
    Synonym("oxycodone; oxycontin; roxicodone", finds="percocet"),
    Synonym("hydrocodone", finds="vicodin; norco"),
    Synonym("hydromorphone; dilaudid"),
    Synonym("meperidine; pethidine; demerol"),
    Synonym("buprenorphine; subutex", finds="suboxone"),
    Synonym("tramadol; ultram"),
    Synonym("glargine; lantus; basaglar; toujeo", said="insulin glargine"),
    Synonym("lispro; humalog", said="insulin lispro"),
    Synonym("insulin aspart; novolog; novorapid"),
    Synonym("detemir; levemir", said="insulin detemir"),
    Synonym("degludec; tresiba", said="insulin degludec"),
    Synonym("amoxicillin; amoxil", finds="augmentin"),
    Synonym("ampicillin", finds="unasyn"),
    Synonym("piperacillin", finds="zosyn"),
    Synonym("sulfamethoxazole", finds="bactrim; septra; cotrimoxazole"),
    Synonym("penicillin; pcn"),
    _drug_class("penicillin; pcn", _PENICILLINS),
    _drug_class("sulfa; sulfa drug; sulfonamide", _SULFAS, unless="sulfate"),
    _drug_class("insulin", _INSULINS),
    _drug_class("statin", _STATINS),
    _drug_class("blood thinner; anticoagulant", _ANTICOAGULANTS),
    _drug_class("beta blocker", _BETA_BLOCKERS),
    _drug_class("ace inhibitor", _ACE_INHIBITORS),
    _drug_class("nsaid", _NSAIDS),
    _drug_class("opioid; opiate", _OPIOIDS),
)

ROUTES = (
    Synonym("oral; by mouth; po", said="orally"),
    Synonym("intravenous; iv"),
    Synonym("subcutaneous; sc; subq; subcut"),
    Synonym("intramuscular; im"),
)

SYNONYMS = TESTS + CONDITIONS + DRUGS + ROUTES
