"""Why a bearer token that may well be genuine leads to no grant."""


class NothingGranted(Exception):
    """The token is valid but opens no chart. The message is a fixed sentence, fit for a header."""


class ProviderDown(Exception):
    """The token could not be judged. The message says why, and holds no URL or credential."""
