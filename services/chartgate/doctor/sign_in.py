"""Checks of where remote callers sign in."""

from chartgate.doctor.finding import Finding
from chartgate.identity.provider import Provider
from chartgate.identity.refusals import ProviderDown
from chartgate.identity.smart import Send, SmartClient, SmartError
from chartgate.settings import Settings


async def check_callers(settings: Settings, send: Send) -> Finding:
    try:
        if settings.is_hosted:
            await SmartClient(settings, send).begin(callback := f"{settings.public_url}/callback")
            return Finding("ok", "callers", f"The server offers SMART. Its redirect URI must be {callback}.")
        provider = Provider(settings, send)
        if settings.oidc_client_id:
            await provider.introspect("chartgate-doctor")
        elif not await provider.keys():
            raise ProviderDown("the identity provider publishes no signing key")
    except SmartError as error:
        return Finding("FAIL", "callers", error.message, error.fix)
    except ProviderDown as error:
        fix = "Check oidc_issuer and, for introspection, oidc_client_id and oidc_client_secret."
        return Finding("FAIL", "callers", f"Tokens cannot be checked: {error}.", fix)
    audience = settings.oidc_audience or settings.resource_url
    return Finding("ok", "callers", f"The identity provider answers. Tokens need the audience {audience}.")
