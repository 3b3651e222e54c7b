"""A hosted gateway in front of the sandbox, and the steps of a sign-in, one by one."""

from contextlib import asynccontextmanager

import aiohttp
from lxml import html
from mcp.client.auth import PKCEParameters
from yarl import URL

from chartgate_sandbox.server import running_sandbox
from chartgate_sandbox.smart import RegisteredClient, SmartOptions, approve
from tests.harness import observation
from tests.sign_in.hosts import free_port, public_gateway

REDIRECT = "http://127.0.0.1:4711/back"  # Never connected to.
PKCE = PKCEParameters.generate()
RECORDS = [
    *({"resourceType": "Patient", "id": id_, "name": [{"family": f"Family-{id_}"}]} for id_ in "pq"),
    *(observation(f"of-{id_}", id_) for id_ in "pq"),
]


@asynccontextmanager
async def hosted(settings, **changes):
    origin = f"http://127.0.0.1:{(port := free_port())}"
    smart = SmartOptions(
        clients=[RegisteredClient("gate", [f"{origin}/callback"], "secret", launch_url=f"{origin}/launch")]
    )
    usual = {"smart_client_id": "gate", "smart_client_secret": "secret"}
    async with (
        running_sandbox(RECORDS, smart=smart) as fhir_url,
        public_gateway(settings, port, fhir_url=fhir_url, **usual | changes) as url,
        aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as http,
    ):
        gate = Gate(url, fhir_url, smart, http)
        gate.client_id = await gate.register()
        yield gate


def location(response):
    return response.headers["Location"]


class Gate:
    def __init__(self, url, fhir_url, smart, http):
        self.url, self.fhir_url, self.smart, self._http = url, fhir_url, smart, http
        self.origin, self.client_id, self._cookie = url.removesuffix("/mcp"), None, ""

    async def _browser(self, method, url, cookie=None, form=None, **headers):
        headers["Cookie"] = f"chartgate={cookie or self._cookie}"
        async with self._http.request(
            method, url, data=form, headers=headers, allow_redirects=False
        ) as response:
            response.page = await response.text()
        if "chartgate" in response.cookies:
            self._cookie = response.cookies["chartgate"].value
        return response

    async def get(self, url, cookie=None):
        return await self._browser("GET", url, cookie)

    async def post(self, path, **form):
        async with self._http.post(self.origin + path, data={"client_id": self.client_id} | form) as response:
            return await response.json(content_type=None) if await response.read() else None

    async def register(self, redirect_uri=REDIRECT):
        metadata = {"redirect_uris": [redirect_uri], "token_endpoint_auth_method": "none"}
        async with self._http.post(f"{self.origin}/register", json=metadata) as response:
            return (await response.json()).get("client_id")

    def authorize_url(self, client_id=None, **changes):
        query = {"client_id": client_id or self.client_id, "redirect_uri": REDIRECT, "response_type": "code"}
        query |= {"state": "s", "code_challenge": PKCE.code_challenge, "resource": self.url}
        return URL(f"{self.origin}/authorize").with_query(query | changes)

    async def consent_page(self, authorize_url):
        page = await self.get(location(await self.get(authorize_url)))
        return page, dict(html.fromstring(page.page).forms[0].form_values())

    async def decide(self, fields, decision="allow", cookie=None, **headers):
        return await self._browser(
            "POST", f"{self.origin}/consent", cookie, fields | {"decision": decision}, **headers
        )

    async def consented(self, authorize_url):
        _, fields = await self.consent_page(authorize_url)
        return location(await self.decide(fields))

    async def browse(self, authorize_url, patient="p", **choice):
        return location(await self.get(await approve(await self.consented(authorize_url), patient, **choice)))

    async def code(self):
        return URL(await self.browse(self.authorize_url())).query["code"]

    async def exchange(self, code, **changes):
        form = {"code": code, "redirect_uri": REDIRECT, "code_verifier": PKCE.code_verifier}
        return await self.post("/token", grant_type="authorization_code", **form | changes)

    async def sign_in(self):
        return await self.exchange(await self.code())

    async def refresh(self, tokens, **changes):
        return await self.post(
            "/token", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **changes
        )
