"""An agent made of rules: from a question's wording to at most two calls, and from their rows to an answer.

It sees the question and its stated assumption only. Like the benchmark's own agents, it knows how MIMIC-IV
is laid out in FHIR: which identifier and code systems stand for which of the hospital's tables.
"""

import re

MIMIC = "http://mimic.mit.edu/fhir/mimic"
ADMISSIONS = f"identifier={MIMIC}/identifier/encounter-hosp|"
ICU_STAYS = f"identifier={MIMIC}/identifier/encounter-icu|"
PRESCRIPTIONS = f"identifier={MIMIC}/identifier/medication-request-phid|"
OPERATIONS = f"code={MIMIC}/CodeSystem/mimic-procedure-icd9|,{MIMIC}/CodeSystem/mimic-procedure-icd10|"
CULTURES = f"type={MIMIC}/CodeSystem/mimic-spec-type-desc|"
ORGANISMS = f"code={MIMIC}/CodeSystem/mimic-microbiology-organism|"
MARITAL = {"M": "married", "S": "single", "W": "widowed", "D": "divorced"}

STAY = re.compile(
    r",? ?(?:in|on|during) (?:the |their )?(first|last|current|this) (hospital|icu) (?:visit|encounter|stay)"
)
DATE = r"(?:\d\d/){0,2}(?:\d{4}|this year|last year)|(?:the )?(?:this|last|previous) (?:year|month)(?:/\d\d)?"
WHEN = re.compile(rf",? ?(?:\b(since|in|on|during|throughout) )?\b(\d+ \w+ ago|{DATE})(?! ml)\b")
DRUG = (
    r"(?:dose|dosage|prescription|quantity) of (.+?)(?: dose)? (?:that |prescribed|given|P\b|$)",
    r"prescription of (.+)",
    r"(?:how much|the first time) (?!P\b|that|through)(.+?)(?: dose)? (?:was|has been) (?:last )?prescribed",
    r"what was the (.+) dosage",
    r"P (?:was|been|be)? ?prescribed (?:with )?(?!a |any |medication|for |last|in |$)(.+)",
)
OUTPUT = (
    r"(?:volume|output time|output) of (?!P\b)(.+?)(?: that| for| P\b|$)",
    r"(?:yearly|daily) (.+?) (?:output|volume) of P",
    r"(?:total|amount of|P's) (?!amount|output|number|volume)(.+?) output",
    r"(?:had|have|got|outputted) (?:a |the first )?(.+?)(?: output| event)?(?: recorded)?$",
)
SPECIMEN = (
    r"microbiological (.+) tests",
    r"tests for the (.+) of",
    r"(?:first|last|any|the|a) (?!first|last|time|name|organism|results|specimen|microbi)"
    r"((?:(?!\b(?:first|last|the|a|P)\b).)+?) (?:microbi\w+|test)",
)
PROCEDURE = (
    r"(?:procedure|time) of (?:the )?(?!P\b)(.+?)(?: procedure)?$",
    r"(?:received?|had any|had|have|underwent|experienced|treated with|P's last) (?:the |an? )?"
    r"(?!(?:the |a |first |last )*procedure|there)(.+?)(?: procedure| treatment)?$",
)


def named(patterns, text):
    return next((match[1] for pattern in patterns if (match := re.search(pattern, text))), "")


def exactly(*names):
    return " | ".join(f'"{name}"' for name in names if name)


def column(result, name):
    return [row[result["columns"].index(name)] for row in result["rows"]]


def dates(word, said, now):
    said = said.removeprefix("the ")
    if "/" in said:
        year = int(now[:4])
        said = said.replace("this year", str(year)).replace("last year", str(year - 1))
        *month_and_day, last = said.split("/")
        said = f"{now[:7]}-{last}" if "this month" in said else "-".join([last, *month_and_day])
    return {"since": said, "until": "now" if word == "since" else said}


class Question:
    def __init__(self, text, assumption, call):
        self.call, self.filters = call, {}
        self.wants_sum = "sum of the retrieved" in assumption
        text = re.sub(r"(?:the )?patient \d+", "P", text.lower().replace("e.r.", "er")).rstrip("?.")
        self.whole, self.admission_asked = text, None
        if match := WHEN.search(text):
            self.filters |= dates(match[1], match[2], now_of(assumption))
            text = text.replace(match[0], "")
        if match := STAY.search(text):
            position = match[1].replace("this", "current")
            self.filters["encounter"] = position + " acute" * (match[2] == "icu")
            self.admission_asked = position if match[2] == "hospital" and position != "current" else None
            text = text.replace(match[0], "")
        self.text = text.strip(", ")
        self.end = "first" if self.says(r"\bfirst\b") else "last"

    def says(self, pattern):
        return re.search(pattern, self.text)

    async def ask(self, resource_type, op, *params, **more):
        arguments = {"resource_type": resource_type, "op": op, "params": list(params)} | self.filters | more
        return await self.call("fhir_aggregate", **arguments)

    async def answer(self):
        for topic, shape in (
            ("gender|male|sex|marital", self.demographics),
            ("care ?unit", self.care_unit),
            ("prescri|medic|drug|dose", self.prescription),
            ("organism", self.organism),
            ("microbi|specimen", self.culture),
            (r"output|volume|event|pre-admission|#\d", self.output),
            (r"diagnos(is|ed)\b", self.diagnosis),
            (r"hospital|\bicu\b|\ber\b|emergency|admission|length of stay", self.admission),
        ):
            if re.search(topic, self.text.replace("drug-eluting", "")):
                return await shape()
        return await self.by_form("Procedure", OPERATIONS, text=exactly(named(PROCEDURE, self.text)))

    async def by_form(self, resource_type, *params, **more):
        """The forms that all topics share: whether, how often, how long ago, when, how much and what."""
        if self.admission_asked:
            # An emergency visit that led to no admission is an encounter too, and has the same class.
            stays = await self.ask("Encounter", self.admission_asked, ADMISSIONS, encounter="")
            self.filters["encounter"] = column(stays, "id")[0]
        if unit := self.says(r"(?:how many|in) (days|hours) (?:has|have|since)"):
            n = 1 if self.end == "first" else -1
            return column(await self.ask(resource_type, "elapsed", *params, n=n, **more), unit[1])[:1]
        if self.says(r"^(has|have|did|was|were)\b"):
            found = column(await self.ask(resource_type, "exists", *params, **more), "exists")
            return [int(found == ["true"])]
        if self.says("distinct|unique"):
            return column(await self.ask(resource_type, "count_distinct", *params, **more), "count_distinct")
        if self.wants_sum:
            # The benchmark adds across tests and units, which the gateway leaves to its caller.
            sums = column(await self.ask(resource_type, "sum", *params, **more), "sum")
            return [sum(float(each.lstrip("≈")) for each in sums)] if sums else []
        if self.says("how many|number of|count|total"):
            return column(await self.ask(resource_type, "count", *params, **more), "count")
        result = await self.ask(resource_type, self.end, *params, **more)
        if self.says(
            r"\bwhen\b|what time|(test|procedure|output|last) time(?! in| since|$)|(test|procedure) time"
        ):
            return [time[:19].replace("T", " ") for time in column(result, "time")]
        if self.says("dose|how much"):
            return [value.split()[0] for value in column(result, "value")[:1]]
        return [part for name in column(result, "name") for part in name.split(" + ")]

    async def demographics(self):
        (patient,) = (await self.call("fhir_search", resource_type="Patient", format="fhir"))["records"]
        if self.says("marital"):
            return [MARITAL.get(patient["maritalStatus"]["coding"][0]["code"])]
        return [patient["gender"][0]]

    async def care_unit(self):
        stays = await self.ask("Encounter", self.end, ADMISSIONS)
        # A unit's name would take two more calls: the encounter, then its Location.
        return ["(out of calls)"] if stays["rows"] else []

    async def prescription(self):
        drugs = named(DRUG, self.text)
        route = named([r"(?:via|through) (?:the |a )?(.+) route"], self.text)
        return await self.by_form(
            "MedicationRequest",
            PRESCRIPTIONS,
            text=exactly(*re.split(", or |, ", drugs) if ", or " in drugs else [drugs]) if not route else "",
            route=exactly(route),
            dated_by="dispenseRequest.validityPeriod.start",
        )

    async def culture(self):
        return await self.by_form("Specimen", CULTURES, text=exactly(named(SPECIMEN, self.text)))

    async def organism(self):
        specimens = await self.ask("Specimen", self.end, CULTURES, text=exactly(named(SPECIMEN, self.text)))
        names = []
        for time in column(specimens, "time")[:1]:
            found = await self.call(
                "fhir_search", resource_type="Observation", params=[ORGANISMS, f"date={time}"]
            )
            names = column(found, "name")
        return [int(bool(names))] if self.says("^has") else names

    async def output(self):
        name = "" if self.says("total (amount of )?output|outputs (that|from)") else named(OUTPUT, self.text)
        text = exactly(name, name and f"{name} output", name.removesuffix(" output"))
        if grouped := self.says(r"measured (year|month|dai)ly, take the (\w+)"):
            op = {"maximum": "max", "minimum": "min", "average": "mean"}[grouped[2]]
            text = exactly(named([r"if multiple (.+?)(?: output)? (?:outputs|volumes)"], self.text))
            period = grouped[1].replace("dai", "day")
            return column(await self.ask("Observation", op, text=text, group_by=period), op)
        return await self.by_form("Observation", "category=Output,Drains", text=text)

    async def diagnosis(self):
        return await self.by_form("Condition")

    async def admission(self):
        stays = ICU_STAYS if re.search(r"\bicu\b", self.whole) else ADMISSIONS
        if self.says(r"length|duration"):
            n = 1 if "first" in self.whole else -1
            return column(await self.ask("Encounter", "duration", stays, n=n), "days")
        if self.says(r"\ber\b|emergency"):
            return await self.by_form("Encounter", "class=EMER")
        if self.says("admission type"):
            (id_,) = column(await self.ask("Encounter", self.end, stays), "id")
            (stay,) = (await self.call("fhir_read", resource_type="Encounter", id=id_))["records"]
            return [stay["priority"]["coding"][0]["display"]]
        if self.says("since P.* admi"):
            self.filters["encounter"] = "current"
        dated_by = "period.end" if self.says("discharge|leave") else "period.start"
        return await self.by_form("Encounter", stays, dated_by=dated_by)


def now_of(assumption):
    return named([r"current time is ([\d: -]+)\."], assumption)
