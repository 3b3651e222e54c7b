"""What the browser visits: the EHR launch, the authorization request and the user's decision."""

import re
import secrets
from collections.abc import Mapping

from aiohttp import web
from yarl import URL

from chartgate.fhir.exact_json import loads
from chartgate_sandbox.database import Database
from chartgate_sandbox.smart.http import NO_STORE, base_url, form_of
from chartgate_sandbox.smart.ledger import Asked, Consent, Ledger
from chartgate_sandbox.smart.options import Approval, RegisteredClient, SmartOptions
from chartgate_sandbox.smart.picker import picker
from chartgate_sandbox.smart.scopes import within

PAGE_LIFE_S = 600
CODE_LIFE_S = 60
PATIENTS_SHOWN = 200
CLINICIAN = "Practitioner/sandbox-clinician"


class Authorization:
    def __init__(self, options: SmartOptions, ledger: Ledger, database: Database) -> None:
        self._options = options
        self._ledger = ledger
        self._database = database

    async def launch(self, request: web.Request) -> web.Response:
        """Stands for an EHR that opens an app on a chart."""
        client = self._options.client(request.query.get("client_id", ""))
        if not (client and client.launch_url):
            raise web.HTTPBadRequest(text="client_id names no app with a launch URL.")
        launch = secrets.token_hex(16)
        self._options.launches[launch] = self._known(request.query.get("patient"))
        return _redirect(client.launch_url, iss=base_url(request), launch=launch)

    async def authorize(self, request: web.Request) -> web.Response:
        query = {**request.query, **await form_of(request)}
        client, redirect_uri = self._options.client(query.get("client_id", "")), query.get("redirect_uri", "")
        if not client:
            raise web.HTTPBadRequest(text="This client_id is not registered.")
        if not _is_registered(redirect_uri, client):
            raise web.HTTPBadRequest(text="This redirect_uri is not registered for the app.")
        asked = Asked(
            client_id=client.client_id,
            redirect_uri=redirect_uri,
            scopes=tuple(dict.fromkeys(query.get("scope", "").split())),
            state=query.get("state", ""),
            challenge=query.get("code_challenge", ""),
            nonce=query.get("nonce", ""),
            launch_patient=self._options.launches.get(query.get("launch", "")),
        )
        if fault := _fault(query, asked, base_url(request)):
            return _redirect(redirect_uri, error=fault[0], error_description=fault[1], state=asked.state)
        if approval := self._options.auto_approve:
            return self._approved(asked, approval)
        picks = _wants_patient(asked) and not asked.launch_patient
        positions = self._database.positions("Patient") if picks else []
        patients = [loads(json) for _, json in self._database.at(positions[:PATIENTS_SHOWN])]
        return picker(self._ledger.pages.issue(asked, PAGE_LIFE_S), asked, patients, len(positions))

    async def decide(self, request: web.Request) -> web.Response:
        form = await form_of(request)
        page = self._ledger.pages.find(form.get("request", ""))
        if not page or page.used:
            raise web.HTTPBadRequest(text="This page has expired or was answered. Start the sign-in again.")
        asked = page.value
        if form.get("decision") == "allow":
            ticked = map(str, (await request.post()).getall("scope", []))
            scopes = [scope for scope in ticked if within(scope, asked.scopes)]
            patient = form.get("other", "").strip() or form.get("patient")
            answer = self._approved(asked, Approval(patient, scopes))
        else:
            answer = _redirect(asked.redirect_uri, error="access_denied", state=asked.state)
        page.used = True
        return answer

    def _approved(self, asked: Asked, approval: Approval) -> web.Response:
        patient = asked.launch_patient or (self._known(approval.patient) if _wants_patient(asked) else None)
        scopes = asked.scopes if approval.scopes is None else tuple(approval.scopes)
        by_clinician = asked.launch_patient or not patient or any(s.startswith("user/") for s in scopes)
        user = CLINICIAN if by_clinician else f"Patient/{patient}"
        code = self._ledger.codes.issue((asked, Consent(asked.client_id, scopes, patient, user)), CODE_LIFE_S)
        return _redirect(asked.redirect_uri, code=code, state=asked.state)

    def _known(self, patient: str | None) -> str:
        if not (patient and self._database.read("Patient", patient)):
            raise web.HTTPBadRequest(text="There is no patient with this id. Go back and choose another.")
        return patient


def _fault(query: Mapping[str, str], asked: Asked, fhir_url: str) -> tuple[str, str] | None:
    if query.get("response_type") != "code":
        return "unsupported_response_type", "response_type must be code."
    if not asked.state:
        return "invalid_request", "state is required."
    if query.get("code_challenge_method") != "S256" or len(asked.challenge) != 43:
        return "invalid_request", "PKCE with S256 is required."
    if query.get("aud", "").rstrip("/") != fhir_url:
        return "invalid_request", "aud must be this server's FHIR base URL."
    if ("launch" in query or "launch" in asked.scopes) and not (
        asked.launch_patient and "launch" in asked.scopes
    ):
        return "invalid_request", "An EHR launch needs its launch value and the scope launch."
    if not asked.scopes or any(scope.startswith("system/") for scope in asked.scopes):
        return "invalid_scope", "Ask for patient/ or user/ scopes."
    return None


def _wants_patient(asked: Asked) -> bool:
    return any(scope == "launch/patient" or scope.startswith("patient/") for scope in asked.scopes)


def _is_registered(uri: str, client: RegisteredClient) -> bool:
    without_port = re.sub(r"\Ahttp://127\.0\.0\.1:[0-9]{1,5}/", "http://127.0.0.1/", uri)
    return uri in client.redirect_uris or without_port in client.redirect_uris


def _redirect(uri: str, **query: str) -> web.Response:
    return web.Response(status=303, headers=NO_STORE | {"Location": str(URL(uri).update_query(query))})
