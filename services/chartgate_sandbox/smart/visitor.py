"""A user without a browser, for tests and the demo."""

from collections.abc import Sequence

import aiohttp
from yarl import URL


async def approve(
    authorize_url: str, patient: str | None = None, scopes: Sequence[str] | None = None, *, allow: bool = True
) -> URL:
    """Open the picker and submit it. Returns the redirect, with `code` or `error`, without following it.

    `scopes` are the boxes to leave ticked: some of those asked for, or narrower ones. None leaves all.
    """
    from lxml import html  # type: ignore[import-untyped]

    async with aiohttp.ClientSession(raise_for_status=True) as session:
        async with session.get(authorize_url, allow_redirects=False) as page:
            if "Location" in page.headers:
                return URL(page.headers["Location"])
            (form,) = html.fromstring(await page.text()).forms
        chosen = {
            "decision": ["allow" if allow else "deny"],
            "patient": patient and [patient],
            "scope": scopes,
        }
        fields = [(name, value) for name, value in form.form_values() if chosen.get(name) is None]
        fields += [(name, value) for name, values in chosen.items() for value in values or ()]
        async with session.post(
            page.url.join(URL(form.action)), data=fields, allow_redirects=False
        ) as answer:
            return URL(answer.headers["Location"])
