"""What must never come out, and what may be asked of the server. It imports nothing of the gateway."""

import base64
import re
from urllib.parse import parse_qsl, unquote

STRANGER = "zzid-patient"
# Every id of a stranger's starts with ID. A caller may know one, and be shown what it has just typed.
ID, WORD, NUMBER, YEAR = "zzid", "zzsecret", 918273, "1951"
_CONTENT = re.compile(rf'{WORD}|\b{NUMBER}\b|"{YEAR}\b|{base64.b64encode(WORD[:6].encode()).decode()}', re.I)


def leaks(output, typed=""):
    ids = [id_ for id_ in re.findall(rf"{ID}[\w-]*", output, re.I) if id_.lower() not in typed.lower()]
    return _CONTENT.findall(output) + ids


def strays(requests, typed=""):
    """The requests that are not about patient p."""
    return [request for request in requests if not _is_confined(request, typed)]


def _is_confined(request, typed):
    path, _, query = request.partition("?")
    params = parse_qsl(query)
    if f"Patient/{STRANGER}" in unquote(request) or leaks(unquote(request), typed):
        return False
    if any(re.match(r"_has|_revinclude|_filter|_content|_text|.*\.", name) for name, _ in params):
        return False
    if "/" in path:  # Whose record it is shows only once it has been read.
        return not path.startswith("Patient/") or path == "Patient/p"
    names = {name for name, _ in params}
    if path in ("metadata", "Medication") or names == {"_offset"}:
        return True
    if path == "Patient" and '"find_patient"' in typed:
        return names <= {"name", "birthdate", "identifier", "_count"}
    binding = ("_id",) if path == "Patient" else ("patient", "subject", "beneficiary")
    return any(name in binding and value in ("p", "Patient/p") for name, value in params)
