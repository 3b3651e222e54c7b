"""The operator's one bearer token."""

import hmac

from chartgate.identity.grant import Grant
from chartgate.settings import Settings


class StaticToken:
    def __init__(self, settings: Settings) -> None:
        self._token = settings.token.encode()
        self._grant = Grant.from_settings(settings, "token")

    async def grant_for(self, token: str) -> Grant | None:
        return (
            self._grant
            if token and hmac.compare_digest(token.encode(errors="replace"), self._token)
            else None
        )
