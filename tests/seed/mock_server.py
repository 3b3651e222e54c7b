"""A FHIR server on loopback that is as strict about writes as HAPI or Medplum, and can be made to fail."""

import re
import threading
import uuid
from base64 import b64decode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from chartgate.fhir.exact_json import dumps, loads

BASE = "/fhir/R4"


def outcome(text):
    return {"resourceType": "OperationOutcome", "issue": [{"details": {"text": text}}]}


class Mock:
    def __init__(self, software):
        self.software = software
        self.stored = {}
        self.writes = 0
        self.clients = {}  # Secrets by id. With any, a token is required.
        self.tokens = {}
        self.writers = set()
        self.page_size = 1000
        self.most_entries = 1000
        self.quota = None  # Writes until the next 429.
        self.canned = []  # Answers to give before any real one.
        self.after_bundle = lambda: None  # May return an answer to give instead.

    def answer(self, method, url, headers, body):
        if self.canned:
            return self.canned.pop(0)
        path = urlsplit(url).path
        if path == "/oauth2/token":
            return self.issue_token(headers["Authorization"])
        if path == f"{BASE}/metadata":
            return 200, {"resourceType": "CapabilityStatement", "software": {"name": self.software}}
        if self.clients and headers["Authorization"] not in self.tokens:
            return 401, outcome("Unauthorized")
        if method == "GET":
            found = self.search(url.removeprefix(f"{BASE}/"))
            link = [{"relation": "next"}] if len(found) > self.page_size else []
            return 200, {"entry": [{"resource": r} for r in found[: self.page_size]], "link": link}
        if path == f"{BASE}/Project":
            return 201, self.create(loads(body))
        if project := re.fullmatch("/admin/projects/(.+)/client", path):
            fields = {
                "resourceType": "ClientApplication",
                "secret": "made-up",
                "meta": {"project": project[1]},
            }
            client = self.create(loads(body) | fields)
            self.clients[client["id"]] = client["secret"]
            return 201, client
        self.writers.add(self.tokens.get(headers["Authorization"]))
        answer = self.process(loads(body))
        return self.after_bundle() or answer

    def issue_token(self, authorization):
        client_id, secret = b64decode(authorization.removeprefix("Basic ")).decode().split(":")
        if self.clients.get(client_id) != secret:
            return 400, {"error": "invalid_request", "error_description": "Invalid secret"}
        token = str(uuid.uuid4())
        self.tokens[f"Bearer {token}"] = client_id
        return 200, {"access_token": token}

    def search(self, url):
        resource_type, _, query = url.partition("?")
        wanted = {name: set(value.split(",")) for name, value in parse_qsl(query) if name != "_count"}

        def values(resource, name):
            meta = resource.get("meta", {})
            if name == "_tag":
                return [f"{tag['system']}|{tag['code']}" for tag in meta.get("tag", [])]
            return [meta["project"] if name == "_project" else resource[name.strip("_").split(":")[0]]]

        return [
            resource
            for resource in self.of_type(resource_type)
            if all(options.intersection(values(resource, name)) for name, options in wanted.items())
        ]

    def of_type(self, resource_type):
        return [resource for resource in self.stored.values() if resource["resourceType"] == resource_type]

    def create(self, resource):
        resource = {"id": str(uuid.uuid4())} | resource
        self.stored[f"{resource['resourceType']}/{resource['id']}"] = resource
        return resource

    def process(self, bundle):
        if len(bundle["entry"]) > self.most_entries:
            return 413, outcome("Too large")
        if b"unparsable" in dumps(bundle):
            return 400, outcome("Failed to parse request body")
        before = dict(self.stored), self.writes
        responses = [self.put(entry["request"]["url"], entry["resource"]) for entry in bundle["entry"]]
        if bundle["type"] == "transaction" and any("location" not in response for response in responses):
            self.stored, self.writes = before
            return 400, outcome("Rolled back")
        limits = {"RateLimit": '"requests";r=5900;t=12, "fhirInteractions";r=0;t=45'}
        return 200, {"entry": [{"response": response} for response in responses]}, limits

    def put(self, url, resource):
        if self.quota == 0:
            return {"status": "429"}
        if "?" in url:
            if "id" in resource:
                return {"status": "400", "outcome": outcome("Cannot provide ID for create by update")}
            for found in self.search(url):
                resource["id"] = found["id"]
        elif self.software == "medplum" or resource["id"].isdecimal():
            return {"status": "404", "outcome": outcome("Clients may not choose this id")}
        for target in re.findall('"reference":"([A-Z][^"]*)"', dumps(resource).decode()):
            if target not in self.stored:
                return {"status": "400", "outcome": outcome(f"{target} not found")}
        if resource.get("status") == "invalid":
            return {"status": "422 Unprocessable Entity", "outcome": outcome("Unknown status")}
        created = self.create(resource)
        self.writes += 1
        if self.quota:
            self.quota -= 1
        return {"status": "201 Created", "location": f"{created['resourceType']}/{created['id']}/_history/1"}


@contextmanager
def running_mock(software):
    mock = Mock(software)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, *headers = mock.answer(self.command, self.path, self.headers, sent)
            self.send_response_only(status)
            for name, value in dict(*headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(dumps(body))

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        mock.url = f"http://127.0.0.1:{server.server_port}{BASE}"
        mock.token_url = f"http://127.0.0.1:{server.server_port}/oauth2/token"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield mock
        finally:
            server.shutdown()
