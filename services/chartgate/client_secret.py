"""How an OAuth client presents its secret (RFC 6749, section 2.3.1)."""

from base64 import b64encode
from urllib.parse import quote_plus


def basic_authorization(client_id: str, secret: str) -> dict[str, str]:
    pair = f"{quote_plus(client_id)}:{quote_plus(secret)}"
    return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}
