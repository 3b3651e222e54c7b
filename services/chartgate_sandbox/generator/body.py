"""A person's measurements on a given day: their own baseline, their diseases and their drugs."""

from collections.abc import Collection
from datetime import date
from random import Random

from chartgate_sandbox.generator.courses import COURSES
from chartgate_sandbox.generator.drugs import DRUGS
from chartgate_sandbox.generator.measures import MEASURES
from chartgate_sandbox.generator.people import YEAR, Person

_ADULT_AGE = 17


class Body:
    def __init__(self, person: Person, random: Random) -> None:
        self._person = person
        self._random = random
        self._baseline = {name: m.mean + m.spread * self._deviation() for name, m in MEASURES.items()}
        sign = 1 if person.gender == "male" else -1
        for name, half_gap in (("height", 7), ("creatinine", 0.1), ("hemoglobin", 0.7)):
            self._baseline[name] += sign * half_gap

    def _deviation(self) -> float:
        """Bounded, so that no healthy person has an impossible value."""
        return self._random.triangular(-2, 2)

    def on(self, day: date, drugs: Collection[str]) -> dict[str, float]:
        values = {
            name: self._baseline[name] + m.spread * self._deviation() / 2 for name, m in MEASURES.items()
        }
        values["height"] = self._baseline["height"]
        values["bmi"] = self._baseline["bmi"] + self._deviation() / 3
        for name, onset in self._person.onsets.items():
            if onset <= day:
                for effect in COURSES[name].effects:
                    values[effect.measure] += effect.at_diagnosis + effect.yearly * ((day - onset) / YEAR)
        for drug in drugs:
            for measure, change in DRUGS[drug].effects:
                values[measure] += change
        if "warfarin" in drugs:
            values["inr"] += 0.45 * self._deviation() + 1.6 * any(DRUGS[drug].raises_inr for drug in drugs)
        self._derive(values, self._person.age(day))
        return values

    def _derive(self, values: dict[str, float], age: float) -> None:
        """Measures that follow from others, so that a chart agrees with itself."""
        years_to_grow = max(_ADULT_AGE - age, 0)
        values["height"] *= 1 - 0.0016 * years_to_grow**2 - 0.01 * years_to_grow
        values["bmi"] *= 1 - 0.03 * years_to_grow
        values["systolic"] -= 1.5 * years_to_grow
        values["diastolic"] -= years_to_grow
        values["pulse"] += 2 * years_to_grow
        values["weight"] = values["bmi"] * (values["height"] / 100) ** 2
        values["glucose"] += 28.7 * max(values["a1c"] - 5.6, 0)
        values["cholesterol"] = values["ldl"] + values["hdl"] + values["triglycerides"] / 5
        values["phq9"] = max(values["phq9"], 0)
        # CKD-EPI 2021.
        kappa, alpha, factor = (0.7, -0.241, 1.012) if self._person.gender == "female" else (0.9, -0.302, 1)
        ratio = values["creatinine"] / kappa
        values["egfr"] = 142 * ratio ** (alpha if ratio < 1 else -1.2) * 0.9938**age * factor
