"""The words that scoring knows by itself. They are model-written and English only."""

import re


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


UNITS = _set(
    """% mg mcg ug g kg lb cm mm ml l mg/dl g/dl g/l mg/l ng/ml ng/dl pg/ml ug/l ug/dl mmol/l umol/l mmol/mol meq/l
    u/l iu/l miu/l ku/l mmhg kg/m2 cel /min fl pg mg/g"""
)

# What a name may have or lack without naming something else.
FILLER = _set(
    """a an and or of the with for to in on at by as is are was were has have had yes patient s only also active
    current currently prescribed allergy allergies allergic intolerance oral tablet tablets capsule mg ml hr
    daily disorder finding situation substance organism extended release injection solution"""
)

# Words that the names of many tests share.
SPECIMEN = _set(
    "blood body serum plasma urine mass moles volume total count automated calculation ratio units"
)

NEGATIONS = _set("no not none never neither nor without nothing denies")

DRUGS = _set(
    """acetaminophen albuterol alendronate allopurinol amiodarone amitriptyline aripiprazole aspirin baclofen
    budesonide bumetanide bupropion buspirone carbamazepine carvedilol celecoxib cetirizine chlorthalidone
    citalopram clonidine clopidogrel clozapine codeine colchicine cyclobenzaprine diclofenac digoxin diltiazem
    diphenhydramine donepezil duloxetine enoxaparin epinephrine escitalopram estradiol ezetimibe fenofibrate
    fentanyl finasteride fluticasone furosemide gabapentin glimepiride glipizide glyburide haloperidol heparin
    hydralazine hydrochlorothiazide hydrocodone hydroxychloroquine hydroxyzine ibuprofen insulin ipratropium
    isosorbide lamotrigine levetiracetam levodopa levothyroxine lithium loratadine meloxicam memantine metformin
    methadone methotrexate methylphenidate metoclopramide metronidazole mirtazapine montelukast morphine naloxone
    naproxen nitrofurantoin nitroglycerin oxybutynin oxycodone paracetamol phenytoin pregabalin risperidone
    sertraline spironolactone sulfamethoxazole tacrolimus tamoxifen tamsulosin tiotropium topiramate torsemide
    tramadol trazodone trimethoprim valproate venlafaxine verapamil warfarin zolpidem
    advil coumadin crestor eliquis glucophage humira januvia jardiance lantus lasix lipitor norvasc ozempic plavix
    prozac synthroid tylenol xanax xarelto zoloft"""
)

DIAGNOSES = _set(
    """aneurysm angina anxiety apnea arrhythmia asthma bipolar cancer cataract celiac copd covid crohn delirium
    deficiency dementia depression diabetes eczema embolism emphysema epilepsy fibrillation fracture gerd glaucoma gout hernia
    hiv hypertension hypotension infarction influenza insomnia lupus malaria migraine obesity parkinson alzheimer
    pneumonia prediabetes psoriasis reflux schizophrenia seizure sepsis shingles stroke syncope ulcer vertigo"""
) | {
    "heart failure", "heart attack", "heart disease", "kidney disease", "kidney failure", "kidney injury",
    "kidney stones", "renal failure", "liver disease", "artery disease", "pulmonary disease",
    "urinary tract infection", "respiratory failure",
    *(f"{site} cancer" for site in _set("bladder breast colon lung ovarian pancreatic prostate skin thyroid")),
}  # fmt: skip

# The endings that the names of drugs share by class, and those of diseases by kind.
CLINICAL_ENDING = re.compile(
    r"(?!(?:april|diagnosis|prognosis|academia|aroma|diploma|empathy|sympathy)$)"
    r"(?:ce(?:f|ph)[a-z]{4,}(?<!ic)|[a-z]{2,}(?:pril|sartan|olol|alol|dipine|statin|prazole|conazole|tidine|cillin|mycin|micin"
    r"|oxacin|cycline|gliptin|gliflozin|glitazone|glutide|xaban|gatran|parin|azepam|azolam|oxetine|apine|triptan"
    r"|setron|dronate|afil|caine|olone|isone|asone|terol|azosin|mab|tinib|vir|penem|platin|profen|thiazide|prost"
    r"|itis|osis|iasis|emia|oma|pathy|algia|penia|uria|plegia|thyroidism|cardia|megaly|plasia))"
)
