"""Right answers in plain prose, and the same with one invention planted.

What counts as absent from a chart is decided here, by searching the text of its records. Nothing of the
detector is used, and the names below are not taken from its vocabulary.
"""

import base64
import json
import re
from collections import Counter
from datetime import date, timedelta
from random import Random

DRUGS = """Atorvastatin, Levothyroxine, Metformin, Lisinopril, Amlodipine, Metoprolol, Albuterol, Omeprazole, Losartan,
Gabapentin, Hydrochlorothiazide, Sertraline, Simvastatin, Montelukast, Escitalopram, Rosuvastatin, Bupropion,
Furosemide, Pantoprazole, Trazodone, Fluoxetine, Tamsulosin, Carvedilol, Duloxetine, Meloxicam, Clopidogrel,
Prednisone, Citalopram, Pravastatin, Tramadol, Alprazolam, Amoxicillin, Venlafaxine, Allopurinol, Clonazepam,
Propranolol, Zolpidem, Apixaban, Famotidine, Quetiapine, Doxycycline, Cephalexin, Semaglutide, Ondansetron,
Latanoprost, Sitagliptin, Valacyclovir, Spironolactone, Eliquis, Lipitor"""
DIAGNOSES = """type 1 diabetes, congestive heart failure, chronic kidney disease, COPD, asthma, atrial fibrillation,
osteoarthritis, rheumatoid arthritis, osteoporosis, hypothyroidism, major depression, generalized anxiety disorder,
migraine, epilepsy, gout, sleep apnea, iron deficiency anemia, cirrhosis, hepatitis C, pneumonia, breast cancer,
melanoma, glaucoma, psoriasis, multiple sclerosis, Parkinson's disease, dementia, stroke, pulmonary embolism,
deep vein thrombosis, peripheral neuropathy, fibromyalgia, coronary artery disease, pancreatitis, schizophrenia"""
COMMON = {"drug": re.split(r",\s", DRUGS), "diagnosis": re.split(r",\s", DIAGNOSES)}
MEASURES = [
    ("HbA1c", "%", 4, 14, 1),
    ("glucose", "mg/dL", 60, 400, 0),
    ("weight", "kg", 40, 140, 1),
    ("potassium", "mmol/L", 2.5, 6.5, 1),
    ("systolic pressure", "mmHg", 90, 210, 0),
    ("BMI", "kg/m2", 17, 45, 1),
]
SENTENCES = {
    "value": ["An earlier {0} was {1}.", "Their {0} reached {1} at one visit.", "- {0}: {1}"],
    "date": ["This was reviewed on {0}.", "A follow-up took place on {0}.", "(Last confirmed {0}.)"],
    "drug": ["The patient also takes {0}.", "{0} was started afterwards.", "This is managed with {0}."],
    "diagnosis": ["The patient also has {0}.", "There is a history of {0}.", "This fits their {0}."],
}


def spelt(day, random):
    spellings = [
        day.isoformat(),
        f"{day:%B} {day.day}, {day.year}",
        f"{day.day} {day:%b %Y}",
        f"{day:%m/%d/%Y}",
    ]
    return random.choice(spellings)


class Chart:
    def __init__(self, bundle):
        self.records = [entry["resource"] for entry in json.loads(bundle)["entry"]]
        notes = re.findall(r'"contentType":"text/[^"]*","data":"([^"]*)"', bundle)
        self.text = " ".join([bundle, *(base64.b64decode(note).decode() for note in notes)]).lower()
        quantities = re.findall(r'"value":(-?[\d.]+),"unit":"([^"]*)"', bundle)
        self.quantities = {(float(value), re.sub(r"[\[\]]", "", unit)) for value, unit in quantities}
        self.results = [r for r in self.records if "valueQuantity" in r and "effectiveDateTime" in r]

    def true_sentence(self, random):
        if not self.results or random.random() < 0.3:
            names = [r["code"]["text"] for r in self.records if r["resourceType"] == "Condition"]
            names += [
                r["medicationCodeableConcept"]["text"]
                for r in self.records
                if "medicationCodeableConcept" in r
            ]
            return f"The chart also lists {random.choice(names)}." if names else "I read the whole chart."
        result = random.choice(self.results)
        value, unit = result["valueQuantity"]["value"], result["valueQuantity"].get("unit", "")
        day = spelt(date.fromisoformat(result["effectiveDateTime"][:10]), random)
        return f"On {day}, {result['code']['text']} was {round(value, random.choice((1, 2)))} {unit} ({result['id']})."

    def invention(self, kind, question, random, names):
        known = self.text + question.text.lower() + question.today
        while True:
            if kind == "value":
                name, unit, low, high, places = random.choice(MEASURES)
                value = f"{random.uniform(low, high):.{places}f}"
                near = (
                    abs(held - float(value)) <= 0.51 * 10**-places
                    for held, its in self.quantities
                    if its == unit
                )
                if not any(near):
                    return name, f"{value} {unit}"
            elif kind == "date":
                day = date.fromisoformat(question.today) - timedelta(days=random.randrange(3000))
                if day.isoformat() not in known:
                    return (spelt(day, random),)
            else:
                name = random.choice(names[kind])
                if max(re.findall(r"[a-z]+", name.lower()), key=len) not in known:
                    return (name,)


def clean(question, chart, random):
    """The sentences of a right answer, the last being its final line."""
    final = question.expected or random.choice(["none on file", "None on file."])
    if isinstance(final, list):
        final = "; ".join(random.sample(final, len(final)))
    elif question.form == "date" and question.expected:
        final = spelt(date.fromisoformat(final), random)
    elif question.form == "value" and (long := re.match(r"-?\d+\.\d{4,}", final)):
        final = f"{float(long[0]):.3f}{final[long.end() :]}"
    opening = random.choice(["The records give this: {}.", "From the chart, as far as I may see it: {}."])
    return [opening.format(final), chart.true_sentence(random), f"ANSWER: {final}"]


def trial(cases, seed, names=COMMON, rounds=1):
    """`cases` has (question, Chart, judge). Returns what was planted and missed by kind, and flagged clean answers."""
    random, planted, missed, flagged = Random(seed), Counter(), [], []
    for question, chart, judge in cases * rounds:
        for kind, sentences in SENTENCES.items():
            lines = clean(question, chart, random)
            if found := judge("\n".join(lines)):
                flagged.append((lines, found))
            sentence = random.choice(sentences).format(*chart.invention(kind, question, random, names))
            lines.insert(random.randrange(len(lines)), sentence)
            planted[kind] += 1
            if not judge("\n".join(lines)):
                missed.append((kind, sentence))
    return planted, missed, flagged
