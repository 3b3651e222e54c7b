"""How the authorization server behaves. It reads these at each request, so a test may change them as it goes."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

CLIENT_ID = "chartgate"
LOGIN_REDIRECT = "http://127.0.0.1/callback"


@dataclass(frozen=True)
class RegisteredClient:
    """Public, unless it has a `secret` (HTTP Basic) or `jwks` (Backend Services assertions).

    A redirect URI matches exactly, except that one at 127.0.0.1 without a port takes any (RFC 8252).
    `launch_url` is where /auth/launch sends the browser; `system_scope` is the most that client credentials get.
    """

    client_id: str
    redirect_uris: Sequence[str] = ()
    secret: str = ""
    jwks: dict[str, Any] | None = None
    launch_url: str = ""
    system_scope: str = "system/*.rs"


@dataclass(frozen=True)
class Approval:
    """What the user chooses. `scopes` are granted in place of those asked for; None grants those."""

    patient: str | None = None
    scopes: Sequence[str] | None = None


@dataclass(kw_only=True)
class SmartOptions:
    clients: list[RegisteredClient] = field(
        default_factory=lambda: [RegisteredClient(CLIENT_ID, [LOGIN_REDIRECT])]
    )
    token_life_s: int = 3600
    # Set, the authorization endpoint redirects at once and shows no page.
    auto_approve: Approval | None = None
    # Set, a refresh gives this patient or these scopes instead of the earlier ones.
    on_refresh: Approval | None = None
    # The patient of each EHR launch, by its `launch` value. /auth/launch adds to it.
    launches: dict[str, str] = field(default_factory=dict)
    # Codes and tokens age by this clock.
    clock: Callable[[], float] = time.time
    # Successes, by "authorization_code", "refresh_token", "client_credentials", "revoke" and "introspect".
    counts: Counter[str] = field(default_factory=Counter)

    def client(self, client_id: str) -> RegisteredClient | None:
        return next((client for client in self.clients if client.client_id == client_id), None)
