"""Give a new Medplum server a project, and a client that sees that project alone."""

import os
import tempfile
from pathlib import Path

from chartgate.errors import SetupError
from chartgate.fhir.elements import objects
from chartgate.fhir.exact_json import Json
from chartgate_sandbox.seed_client import Client, Credentials

NAME = "Chartgate"


def set_up_medplum(url: str, super_admin: Credentials, *, wait_s: float = 0) -> Credentials:
    """The project's client. It and the project are created unless they exist."""
    client = Client(url, super_admin)
    root = client.url.removesuffix("/fhir/R4")
    if root == client.url:
        raise SetupError("Medplum's base URL ends in /fhir/R4. Check --to.")
    client.capabilities(wait_s=wait_s)

    def find_or_create(search: str, create_at: str, body: Json) -> Json:
        what = f"the {search.partition('?')[0]} {NAME!r} as Medplum's super admin"
        page = client.send("GET", f"{client.url}/{search}").expect_ok(f"look for {what}")
        if found := objects(page, "entry", "resource"):
            return found[0]
        return client.send("POST", create_at, body).expect_ok(f"create {what}")

    project = find_or_create(
        f"Project?name:exact={NAME}", f"{client.url}/Project", {"resourceType": "Project", "name": NAME}
    )
    application = find_or_create(
        f"ClientApplication?name:exact={NAME}&_project={project['id']}",
        f"{root}/admin/projects/{project['id']}/client",
        {"name": NAME},
    )
    if "secret" not in application:
        raise SetupError("Medplum did not show the client's secret. --client-id must name its super admin.")
    return Credentials(super_admin.token_url, application["id"], application["secret"])


def save_credentials(credentials: Credentials, folder: Path) -> None:
    """Write `client-id` and `client-secret`, each whole or not at all, for this user's eyes only."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, value in ("client-id", credentials.client_id), ("client-secret", credentials.client_secret):
            descriptor, draft = tempfile.mkstemp(dir=folder)
            with os.fdopen(descriptor, "w") as file:
                file.write(value)
            Path(draft).replace(folder / name)
    except OSError as error:
        raise SetupError(
            f"Could not write the client's id and secret to {folder}: {error.strerror}."
        ) from None
