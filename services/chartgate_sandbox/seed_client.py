"""HTTP for seeding: signing in, waiting for a server, and keeping to its rate limit."""

import re
import time
from dataclasses import dataclass, field
from email.message import Message
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import NamedTuple
from urllib.parse import urlsplit

from chartgate.client_secret import basic_authorization
from chartgate.errors import SetupError
from chartgate.fhir import exact_json
from chartgate.fhir.elements import texts
from chartgate.fhir.exact_json import Json

TIMEOUT_S = 300
LONGEST_PAUSE_S = 120
MOST_PAUSES = 10


@dataclass(frozen=True)
class Credentials:
    """An OAuth client, for the client credentials grant."""

    token_url: str
    client_id: str
    client_secret: str = field(repr=False)


class Unavailable(SetupError):
    """The server is not there, or not ready."""


class Answer(NamedTuple):
    status: int
    headers: Message
    body: Json

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def expect_ok(self, doing: str) -> Json:
        if self.ok:
            return self.body
        hint = " Check --token-url, --client-id and the secret." if self.status == 401 else ""
        raise SetupError(f"Could not {doing}: {explain(self.status, self.body)}.{hint}")


def explain(status: object, outcome: object) -> str:
    """A refusal in the server's words: HAPI's, Medplum's or an OAuth error's."""
    words = [
        *texts(outcome, "issue", "diagnostics"),
        *texts(outcome, "issue", "details", "text"),
        *texts(outcome, "issue", "expression"),
        *(texts(outcome, "error_description") or texts(outcome, "error")),
    ]
    said = "; ".join(words)[:500]
    return f"HTTP {status}, {said!r}" if said else f"HTTP {status}"


def pause(throttled: Answer, earlier_pauses: int) -> None:
    """Wait as long as the server asks, or else longer each time."""
    if earlier_pauses >= MOST_PAUSES:
        raise SetupError(f"The server still answers 429 after {MOST_PAUSES} pauses. Raise its quota.")
    # Medplum lists each of its limits as `"name";r=REMAINING;t=SECONDS`. The emptiest is the one in the way.
    limits = re.findall(r"r=(\d+); *t=(\d+)", ",".join(throttled.headers.get_all("RateLimit", [])))
    retry_after = throttled.headers.get("Retry-After", "")
    if retry_after.isdecimal():
        seconds = int(retry_after)
    elif limits:
        seconds = int(min(limits, key=lambda limit: int(limit[0]))[1])
    else:
        seconds = 2**earlier_pauses
    time.sleep(min(max(seconds, earlier_pauses), LONGEST_PAUSE_S))


class Client:
    def __init__(self, url: str, credentials: Credentials | None = None) -> None:
        self.url = _checked(url, "--to").rstrip("/")
        if credentials:
            _checked(credentials.token_url, "--token-url")
        self._credentials = credentials
        self._authorization: dict[str, str] = {}

    def capabilities(self, *, wait_s: float = 0) -> Json:
        deadline = time.monotonic() + wait_s
        while True:
            try:
                answer = self.send("GET", f"{self.url}/metadata")
                break
            except Unavailable as error:
                if time.monotonic() >= deadline:
                    raise SetupError(f"{error} If it is still starting, allow more with --wait.") from None
                time.sleep(0.5)
        statement = {} if answer.status == 404 else answer.expect_ok(f"read {self.url}/metadata")
        if statement.get("resourceType") != "CapabilityStatement":
            raise SetupError(f"{self.url} is no FHIR base URL. HAPI's ends in /fhir, Medplum's in /fhir/R4.")
        return statement

    def send(self, method: str, url: str, resource: Json | None = None) -> Answer:
        body = exact_json.dumps(resource) if resource else None
        # Without no-cache, HAPI repeats the answer to a search for a minute.
        headers = {"Accept": "application/fhir+json", "Cache-Control": "no-cache"}
        if body:
            headers["Content-Type"] = (
                "application/fhir+json" if url.startswith(self.url) else "application/json"
            )
        if self._authorization or not self._credentials:
            answer = _exchange(method, url, headers | self._authorization, body)
            if answer.status != 401 or not self._credentials:
                return answer
        # There is no token yet, or a long load has outlived it.
        self._authorization = {"Authorization": f"Bearer {_token(self._credentials)}"}
        return _exchange(method, url, headers | self._authorization, body)


def _checked(url: str, option: str) -> str:
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.username is not None or not url.isascii():
        raise SetupError(f"{option} must be an http:// or https:// URL, without a user or password in it.")
    return parts.geturl()


def _token(credentials: Credentials) -> str:
    headers = {
        **basic_authorization(credentials.client_id, credentials.client_secret),
        "Content-Type": "application/x-www-form-urlencoded",
    }
    answer = _exchange("POST", credentials.token_url, headers, b"grant_type=client_credentials")
    if tokens := texts(answer.expect_ok(f"sign in at {credentials.token_url}"), "access_token"):
        return tokens[0]
    raise SetupError(f"{credentials.token_url} gave no access token. Check --token-url.")


def _exchange(method: str, url: str, headers: dict[str, str], body: bytes | None) -> Answer:
    pauses = 0
    while (answer := _exchange_once(method, url, headers, body)).status == 429:
        pause(answer, pauses)
        pauses += 1
    return answer


def _exchange_once(method: str, url: str, headers: dict[str, str], body: bytes | None) -> Answer:
    """http.client follows no redirect and uses no ambient proxy, so records go only where they were sent."""
    parts = urlsplit(url)
    connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    connection = connect(parts.netloc, timeout=TIMEOUT_S)
    try:
        connection.request(method, parts._replace(scheme="", netloc="").geturl(), body, headers)
        response = connection.getresponse()
        content = response.read()
    except (OSError, HTTPException) as error:
        raise Unavailable(f"No answer from {parts.netloc}: {error}.") from None
    finally:
        connection.close()
    if response.status in (502, 503, 504):
        raise Unavailable(f"{parts.netloc} answers HTTP {response.status}.")
    try:
        parsed = exact_json.loads(content)
    except ValueError:
        parsed = None
    return Answer(response.status, response.headers, parsed if type(parsed) is dict else {})
