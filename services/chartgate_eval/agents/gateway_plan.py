"""Lookups through Chartgate's tools. Nothing here sees the manifest."""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from chartgate_eval.arms.session import Json, Session
from chartgate_eval.truth.lookups import Found, Operation, Unanswerable

_LISTS = {
    "Condition": ("get_conditions", "problems"),
    "MedicationRequest": ("get_medications", "medications"),
    "AllergyIntolerance": ("get_allergies", "allergies"),
}


def rows_of(result: Json) -> list[Json]:
    return [dict(zip(result["columns"], row, strict=True)) for row in result.get("rows", ())]


class GatewayPlan:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.sources: set[str] = set()

    async def born(self) -> str:
        for row in self._citing(await self._rows("fhir_search", resource_type="Patient")):
            if born := re.search(r"born (\d{4}-\d\d-\d\d)", row["value"] or ""):
                return born[1]
        raise Unanswerable("the result has no full birth date")

    async def latest(self, kind: str, code: str, *, until: str = "") -> Found | None:
        return self._found(await self._aggregate("last", kind, code, until=until))

    async def earliest(self, kind: str, code: str, *, since: str = "") -> Found | None:
        return self._found(await self._aggregate("first", kind, code, since=since))

    async def count(self, kind: str, code: str, *, since: str) -> int:
        return sum(
            int(row["count"]) for row in self._citing(await self._aggregate("count", kind, code, since=since))
        )

    async def figure(self, operation: Operation, code: str, unit: str, *, since: str) -> Decimal | None:
        rows = await self._aggregate(operation, "Observation", code, since=since)
        in_unit = self._citing([row for row in rows if row["unit"] == unit])
        return Decimal(in_unit[0][operation].lstrip("≈")) if in_unit else None

    async def active(self, *kinds: str) -> list[set[str]]:
        summary = await self._call("get_patient_summary") if len(kinds) > 1 else {}
        lists = []
        for tool, section in (_LISTS[kind] for kind in kinds):
            state = summary.get("sections", {}).get(section, {})
            if state.get("state") == "complete" and not state.get("cut"):
                rows = [row for row in rows_of(summary) if row["section"] == section]
            else:
                rows = await self._rows(tool, status="active", page_size=200)
            # Both tools also list what the patient says they take, and the summary what may not have ended.
            rows = [row for row in rows if _is_active(row) and row.get("type") != "MedicationStatement"]
            lists.append(
                {row["name"] for row in self._citing(rows) if "no known allerg" not in row["name"].lower()}
            )
        return lists

    async def prescribed(self, drugs: Sequence[str], *, since: str) -> set[str]:
        rows = await self._rows(
            "get_medications", text="|".join(drugs), status="all", since=since, page_size=200
        )
        return {row["name"] for row in self._citing([row for row in rows if not _is_void(row)])}

    async def _aggregate(self, op: str, kind: str, code: str, **dates: str) -> list[Json]:
        which = {"params": [f"class={code}"]} if kind == "Encounter" and code else {"code": code}
        return await self._rows("fhir_aggregate", resource_type=kind, op=op, **which, **dates)

    async def _rows(self, tool: str, **arguments: Any) -> list[Json]:
        result = await self._call(tool, **arguments)
        rows = rows_of(result)
        while "cursor" in result:
            result = await self._call("fhir_page", cursor=result["cursor"])
            rows += rows_of(result)
        if result["coverage"]["state"] != "complete":
            raise Unanswerable(f"coverage is partial: {', '.join(result['coverage']['reasons'])}")
        return rows

    async def _call(self, tool: str, **arguments: Any) -> Json:
        call = await self._session.call(tool, {name: value for name, value in arguments.items() if value})
        if call.failed:
            raise Unanswerable(f"{tool} failed")
        result: Json = json.loads(call.text)
        return result

    def _citing(self, rows: list[Json]) -> list[Json]:
        self.sources.update(key for row in rows for key in (row.get("id") or row.get("ids") or "").split())
        return rows

    def _found(self, rows: list[Json]) -> Found | None:
        if not rows:
            return None
        row = self._citing(rows[:1])[0]
        return Found(row["time"][:10], (row["value"] or "").partition(";")[0].lstrip("≈"))


def _is_active(row: Json) -> bool:
    return str(row["status"]).startswith("active")


def _is_void(row: Json) -> bool:
    return bool(re.search("entered-in-error|cancelled|do.not.perform", row["status"] or ""))
