"""One patient's years of care: the tables of courses, played out visit by visit."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from random import Random

from chartgate.fhir.exact_json import Json
from chartgate_sandbox.generator import courses
from chartgate_sandbox.generator.body import Body
from chartgate_sandbox.generator.courses import ALLERGIES, COURSES, ILLNESSES, VACCINES, Course, Illness, Term
from chartgate_sandbox.generator.drugs import DRUGS
from chartgate_sandbox.generator.measures import MEASURES, PANELS
from chartgate_sandbox.generator.notes import progress_note
from chartgate_sandbox.generator.people import FIRST_DAY, LAST_DAY, Person, patient
from chartgate_sandbox.generator.records import Visit, restrict

# How often a chart is untidy in each way.
_OTHER_UNITS = 0.1
_CORRECTED = 0.015
_ENTERED_IN_ERROR = 0.01
_DUPLICATED = 0.01
_DRUG_BY_REFERENCE = 0.2
_ASKED_ABOUT_ALLERGIES = 0.6


class History:
    def __init__(self, person: Person, random: Random) -> None:
        self._person = person
        self._random = random
        self._body = Body(person, random)
        self._last_day = person.died - timedelta(days=1) if person.died else LAST_DAY
        self._visits: list[Visit] = []
        self._problems: dict[str, Json] = {}
        self._taking: dict[str, Json] = {}
        self._last_given: dict[Term, int] = {}

    def records(self) -> list[Json]:
        for day, happen in sorted(self._calendar(), key=lambda event: event[0]):
            if day <= self._last_day:
                happen(day)
        records = [record for visit in self._visits for record in visit.records]
        if self._person.died:
            for request in self._taking.values():
                request["status"] = "stopped"
        return [patient(self._person), *records]

    def _calendar(self) -> list[tuple[date, Callable[[date], None]]]:
        events: list[tuple[date, Callable[[date], None]]] = []
        usual_day = self._random.randrange(20, 130)
        for year in range(FIRST_DAY.year, LAST_DAY.year + 1):
            new_year = date(year, 1, 1)
            check_up = new_year + timedelta(days=usual_day + self._random.randrange(-14, 15))
            events.append((_weekday(check_up), self._check_up))
            events.append((_weekday(check_up + timedelta(days=182)), self._follow_up))
            for illness in ILLNESSES.values():
                if self._happens(illness.yearly_chance):
                    # After the first check-up, which opens the chart.
                    day = check_up + timedelta(days=self._random.randrange(1, 365))
                    events.append((day, partial(self._fall_ill, illness)))
        if recent := ILLNESSES.get(self._person.recent_illness):
            day = LAST_DAY - timedelta(days=self._random.randrange(40, 150))
            events.append((day, partial(self._fall_ill, recent)))
        return events

    def _happens(self, chance: float) -> bool:
        return self._random.random() < chance

    def _visit(self, day: date, kind: Term, reason: Term | None = None) -> Visit:
        self._visits.append(Visit(self._person, day, kind, self._random, reason))
        return self._visits[-1]

    def _check_up(self, day: date) -> None:
        visit = self._visit(day, courses.CHECK_UP)
        if len(self._visits) == 1:
            self._ask_about_allergies(visit)
        self._diagnose(visit)
        age = self._person.age(day)
        tests = ["height", "weight", "bmi", "pulse", "breathing", "temperature"]
        if age >= 18:
            tests += ["metabolic", "lipids" if (day.year + self._person.number) % 2 else "blood count"]
        for name in self._problems:
            course = COURSES[name]
            tests += [*course.each_visit, *course.each_year]
            if course.procedure and self._happens(0.6):
                visit.procedure(course.procedure)
        self._examine_and_treat(visit, tests, renew=True)
        if 45 <= age <= 75 and int(age) % 10 == 5:
            visit.procedure(courses.COLONOSCOPY)
        self._vaccinate(visit, age)
        visit.note(progress_note(self._person, visit, list(self._problems.values())))

    def _follow_up(self, day: date) -> None:
        if followed := [COURSES[name] for name in self._problems if COURSES[name].each_visit]:
            visit = self._visit(day, courses.FOLLOW_UP, followed[0].term)
            self._examine_and_treat(visit, [test for course in followed for test in course.each_visit])

    def _fall_ill(self, illness: Illness, day: date) -> None:
        if self._person.age(day) < illness.from_age or illness.only_with not in ("", *self._problems):
            return
        visit = self._visit(day, courses.EMERGENCY if illness.emergency else courses.SICK_VISIT, illness.term)
        end = day + timedelta(days=illness.days)
        over = end if end <= self._last_day else None
        condition = visit.condition(illness.term, day.isoformat(), chronic=False, over=over)
        visit.observation(MEASURES["temperature"], self._body.on(day, ())["temperature"] + illness.fever)
        if illness.procedure:
            visit.procedure(illness.procedure)
        drug = next(
            (drug for drug in illness.drugs if DRUGS[drug].allergen not in self._person.allergies), None
        )
        if drug:
            request = self._prescribe(visit, drug, condition)
            request["status"] = "completed" if over else "stopped" if self._person.died else "active"
        visit.note(progress_note(self._person, visit, [condition]))
        recheck = day + timedelta(days=4)
        if drug and DRUGS[drug].raises_inr and "warfarin" in self._taking and recheck <= self._last_day:
            values = self._body.on(recheck, [*self._taking, drug])
            self._visit(recheck, courses.FOLLOW_UP).observation(MEASURES["inr"], values["inr"])

    def _ask_about_allergies(self, visit: Visit) -> None:
        for name in self._person.allergies:
            visit.allergy(ALLERGIES[name])
        if not self._person.allergies and self._happens(_ASKED_ABOUT_ALLERGIES):
            visit.allergy(None)

    def _diagnose(self, visit: Visit) -> None:
        for name, onset in self._person.onsets.items():
            if name not in self._problems and onset <= visit.day:
                # What began before the chart did is remembered by year or month.
                remembered = self._random.choice((4, 7)) if onset < FIRST_DAY else 10
                problem = visit.condition(COURSES[name].term, onset.isoformat()[:remembered], chronic=True)
                self._problems[name] = problem
                if COURSES[name].restricted:
                    restrict(problem)

    def _examine_and_treat(self, visit: Visit, tests: list[str], *, renew: bool = False) -> None:
        values = self._body.on(visit.day, self._taking)
        if self._person.is_showcase and visit.day.year == 2022:
            # A trailing zero to count on: a JSON library that drops it changes the stated precision.
            values["a1c"] = round(values["a1c"])
        visit.blood_pressure(values)
        other_units = self._happens(_OTHER_UNITS)
        in_panels = {measure for test in tests if test in PANELS for measure in PANELS[test].measures}
        for test in dict.fromkeys(tests):
            if panel := PANELS.get(test):
                visit.report(
                    panel, [self._measure(visit, each, values, other_units) for each in panel.measures]
                )
            elif test not in in_panels:
                self._measure(visit, test, values, other_units)
        for name, problem in self._problems.items():
            self._treat(visit, COURSES[name], problem, values, renew)

    def _measure(self, visit: Visit, name: str, values: dict[str, float], other_units: bool) -> Json:
        measure = MEASURES[name]
        result = visit.observation(measure, values[name], other_units)
        if any(COURSES[each].restricted and name in COURSES[each].each_year for each in self._problems):
            restrict(result)
        elif measure.category == "laboratory" and self._happens(_CORRECTED):
            result |= {"status": "corrected", "note": [{"text": "Corrected after a repeat analysis."}]}
        elif self._happens(_ENTERED_IN_ERROR):
            # A slipped decimal point.
            visit.observation(measure, values[name] * 10, other_units)["status"] = "entered-in-error"
        elif self._happens(_DUPLICATED):
            visit.observation(measure, values[name], other_units)
        return result

    def _treat(
        self, visit: Visit, course: Course, problem: Json, values: dict[str, float], renew: bool
    ) -> None:
        """Renew what runs out, and add at most one drug."""
        for step in course.steps:
            current = self._taking.get(step.drug)
            if current is None:
                if not step.measure or values[step.measure] > step.limit:
                    self._taking[step.drug] = self._prescribe(visit, step.drug, problem)
                return
            if renew and not current["authoredOn"].startswith(visit.day.isoformat()):
                current["status"] = "completed"
                self._taking[step.drug] = self._prescribe(visit, step.drug, problem)

    def _prescribe(self, visit: Visit, drug: str, condition: Json) -> Json:
        request = visit.prescription(DRUGS[drug], condition, by_reference=self._happens(_DRUG_BY_REFERENCE))
        if "meta" in condition:
            restrict(request)
        return request

    def _vaccinate(self, visit: Visit, age: float) -> None:
        year = visit.day.year
        for vaccine in VACCINES:
            is_due = year - self._last_given.get(vaccine.term, 0) >= vaccine.every_years
            if (
                is_due
                and age >= vaccine.from_age
                and year >= vaccine.from_year
                and self._happens(vaccine.uptake)
            ):
                self._last_given[vaccine.term] = year
                visit.immunization(vaccine.term)


def _weekday(day: date) -> date:
    return day - timedelta(days=max(day.weekday() - 4, 0))
