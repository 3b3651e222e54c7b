"""Every setting, its default and its checks."""

import ipaddress
import os
import re
import tomllib
from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
import platformdirs
from msgspec import Meta

from chartgate.errors import SetupError, did_you_mean

KIB = 1024
MIB = 1024 * KIB
MIN_RESULT_BYTES = 4 * KIB
PREFIX = "CHARTGATE_"
# Each may also be given as <name>_file, the path of a file that holds it.
SECRETS = (
    "token",
    "secret",
    "valkey_url",
    "opa_token",
    "fhir_token",
    "fhir_client_id",
    "fhir_client_secret",
    "fhir_private_key",
    "oidc_client_secret",
    "smart_client_secret",
)
# Settings with these endings are paths. In a settings file they are relative to that file.
PATH_SUFFIXES = ("_dir", "_file", "_bundle")

NO_PATIENT = (
    'Setting patient is missing, and no login is saved. Set it to a Patient id, or access to "clinician", '
    "or set smart_client_id and run `chartgate login`."
)
_NEEDS = (
    ("oidc_issuer", "public_url"),
    ("oidc_audience", "oidc_issuer"),
    ("oidc_client_id", "oidc_issuer"),
    ("oidc_client_id", "oidc_client_secret"),
    ("oidc_client_secret", "oidc_client_id"),
)

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]
ResultBytes = Annotated[int, Meta(ge=MIN_RESULT_BYTES, le=256 * KIB)]


class Settings(msgspec.Struct, kw_only=True, frozen=True):
    """See docs/settings.md."""

    fhir_url: str = ""
    fhir_aliases: tuple[str, ...] = ()
    fhir_token: str = ""
    fhir_profile: str = ""
    fhir_client_id: str = ""
    fhir_client_secret: str = ""
    fhir_private_key: str = ""
    fhir_key_id: str = ""
    fhir_token_url: str = ""
    fhir_scope: str = ""
    private_hosts: tuple[str, ...] = ()
    proxy: str = ""
    ca_bundle: str = ""
    source_name: str = ""

    patient: str = ""
    access: Literal["patient", "clinician"] = "patient"
    privacy: Literal["full", "deidentified"] = "full"
    tools: tuple[str, ...] = ()
    patient_identifier_systems: tuple[str, ...] = ()

    token: str = ""
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()

    public_url: str = ""
    oidc_issuer: str = ""
    oidc_audience: str = ""
    oidc_scope: str = "patient/*.rs"
    oidc_caller_claim: str = "sub"
    oidc_patient_claim: str = "patient"
    oidc_scope_claim: str = "scope"
    oidc_client_id: str = ""
    oidc_client_secret: str = ""

    smart_client_id: str = ""
    smart_client_secret: str = ""
    smart_scope: str = ""

    opa_url: str = ""
    opa_token: str = ""
    policy_dir: str = ""
    bundle_dir: str = ""

    state_dir: str = ""
    secret: str = ""
    valkey_url: str = ""

    now: str = ""
    timeout_s: Seconds = 45
    calls_per_minute: Annotated[int, Meta(ge=0)] = 600
    max_waiting_calls: Count = 256
    fhir_connections: Count = 64
    max_requests: Count = 3000
    max_response_bytes: Count = 64 * MIB
    default_bytes: ResultBytes = 48 * KIB
    max_bytes: ResultBytes = 256 * KIB
    retention_bytes: Annotated[int, Meta(ge=MIB)] = 96 * MIB
    retention_s: Seconds = 900

    def __repr__(self) -> str:
        return "Settings(…)"  # They hold secrets and a patient id.

    @classmethod
    def load(cls, config: Path | None = None, environ: Mapping[str, str] = os.environ) -> "Settings":
        """Read `CHARTGATE_<NAME>` variables over a TOML file."""
        variables = {
            name.removeprefix(PREFIX).lower(): value.strip()
            for name, value in environ.items()
            if name.upper().startswith(PREFIX) and value.strip()
        }
        named_config = variables.pop("config", None)
        path = config or (Path(named_config) if named_config else None)
        given = _with_secret_files(_read_toml(path) if path else {}) | _with_secret_files(variables)
        return cls(**{name: _convert(name, value) for name, value in given.items()})

    @property
    def state_path(self) -> Path:
        return Path(self.state_dir or platformdirs.user_state_dir("chartgate")).expanduser()

    @property
    def resource_url(self) -> str:
        """The MCP endpoint as clients know it, which is the audience of their tokens."""
        return f"{self.public_url}/mcp"

    @property
    def is_hosted(self) -> bool:
        """Whether the gateway is its clients' authorization server."""
        return bool(self.public_url and self.smart_client_id and not self.oidc_issuer)

    @property
    def signs_callers_in(self) -> bool:
        return bool(self.oidc_issuer) or self.is_hosted

    @property
    def names_access(self) -> bool:
        """Whether the operator says whose chart is read, rather than a sign-in."""
        return bool(self.patient) or self.access == "clinician"

    def checked(self) -> "Settings":
        """These settings in normal form, or SetupError if a gateway cannot safely start on them."""
        given = msgspec.structs.asdict(self)
        settings = Settings(**{name: _convert(name, value) for name, value in given.items()})
        settings._check_urls()
        settings._check_valkey()
        settings._check_access()
        settings._check_client()
        settings._check_sign_in()
        for name in ("token", "secret"):
            if 0 < len(getattr(settings, name)) < 16:
                raise SetupError(f"Setting {name}: use 16 characters or more.")
        for name in ("token", "opa_token", "fhir_token"):
            if not re.fullmatch(r"[!-~]*", getattr(settings, name)):
                raise SetupError(f"Setting {name}: only visible ASCII characters fit in a header.")
        if not re.fullmatch(r"[\w .-]{0,40}", settings.source_name, re.ASCII):
            raise SetupError("Setting source_name: use up to 40 letters, digits, spaces, dots and dashes.")
        return msgspec.structs.replace(
            settings,
            now=_instant(settings.now),
            fhir_url=settings.fhir_url.rstrip("/"),
            public_url=_origin(settings.public_url),
            patient=settings.patient.removeprefix("Patient/"),
            default_bytes=min(settings.default_bytes, settings.max_bytes),
        )

    def _check_urls(self) -> None:
        if not self.fhir_url:
            raise SetupError(
                "Setting fhir_url is missing. Set CHARTGATE_FHIR_URL to the FHIR server's base URL; "
                "`chartgate sandbox` starts one to try."
            )
        self.check_private_or_https("fhir_url", self.fhir_url)
        if self.opa_url:
            self.check_private_or_https("opa_url", self.opa_url)
            if self.policy_dir or self.bundle_dir:
                raise SetupError(
                    "Settings policy_dir and bundle_dir configure the gateway's own OPA, and the OPA at "
                    "opa_url would not see them. Load the rules into that OPA, or unset opa_url."
                )
        if self.fhir_token_url:
            self.check_private_or_https("fhir_token_url", self.fhir_token_url)
        for alias in self.fhir_aliases:
            _host("fhir_aliases", alias)
        if self.proxy and not self.proxy.startswith(("http://", "https://")):
            raise SetupError("Setting proxy: give an http:// or https:// URL.")

    def check_private_or_https(self, name: str, url: str) -> None:
        host = _host(name, url)
        if urlsplit(url).scheme == "http" and not self._is_private(host):
            raise SetupError(f"Setting {name}: use https, or list {host!r} in private_hosts.")

    def _is_private(self, host: str) -> bool:
        return is_loopback(host) or host in map(str.lower, self.private_hosts)

    def _check_valkey(self) -> None:
        if not self.valkey_url:
            return
        # No query: the client would take options from it, such as one that turns off the check of certificates.
        form = r"(?:valkey|redis)(s?)://(?:[^/?#\[\]]*@)?([\w.-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?(?:/\d*)?"
        match = re.fullmatch(form, self.valkey_url.lower(), re.ASCII)
        if not match or not 0 < int(match[3] or 1) < 65536:
            raise SetupError(
                "Setting valkey_url: give valkeys://[user:password@]host[:port][/database], or valkey:// "
                "without TLS, and percent-encode the password."
            )
        if not (match[1] or self._is_private(host := match[2].strip("[]"))):
            raise SetupError(f"Setting valkey_url: use valkeys://, or list {host!r} in private_hosts.")
        if not self.secret:
            raise SetupError(
                "Setting secret is missing, and valkey_url needs it. Give all replicas the same."
            )

    def _check_client(self) -> None:
        proofs = [proof for proof in (self.fhir_client_secret, self.fhir_private_key) if proof]
        if self.fhir_client_id or proofs or self.fhir_token_url or self.fhir_scope or self.fhir_key_id:
            if self.fhir_token:
                raise SetupError(
                    "Setting fhir_token excludes the settings of an OAuth client. Unset one or the other."
                )
            if not (self.fhir_client_id and proofs):
                name = "fhir_client_secret" if self.fhir_client_id else "fhir_client_id"
                raise SetupError(
                    f"Setting {name} is missing. An OAuth client needs an id, and a secret or fhir_private_key."
                )
            if len(proofs) > 1:
                raise SetupError(
                    "Settings fhir_client_secret and fhir_private_key exclude each other. Unset one."
                )

    def _check_sign_in(self) -> None:
        for name in ("public_url", "oidc_issuer"):
            if url := getattr(self, name):
                self.check_private_or_https(name, url)
        for given, needed in _NEEDS:
            if getattr(self, given) and not getattr(self, needed):
                raise SetupError(f"Setting {needed} is missing, and {given} needs it. See docs/sign-in.md.")
        if self.oidc_issuer and self.smart_client_id:
            raise SetupError("Settings oidc_issuer and smart_client_id are two ways to sign in. Unset one.")
        if not re.fullmatch(r"[ !#-\[\]-~]*", self.oidc_scope):
            raise SetupError("Setting oidc_scope: give scopes with spaces between them, and without quotes.")

    def _check_access(self) -> None:
        if self.access == "clinician" and self.patient:
            raise SetupError('Settings patient and access = "clinician" exclude each other. Unset one.')
        signs_in = self.oidc_issuer or self.smart_client_id
        # Whether one of the logins is for this server shows when the gateway starts.
        if not (self.names_access or signs_in or os.path.isdir(self.state_path / "logins")):  # noqa: PTH112
            raise SetupError(NO_PATIENT)
        if self.token and not self.names_access:
            raise SetupError(
                'Setting patient is missing, and token needs it. Set it to a Patient id, or access to "clinician".'
            )
        if self.patient and not re.fullmatch(r"(Patient/)?(?!\.+$)[A-Za-z0-9._-]{1,256}", self.patient):
            raise SetupError("Setting patient: give the Patient's id (letters, digits, dots and dashes).")


_FIELDS = {field.name: field for field in msgspec.structs.fields(Settings)}


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot read the settings in {path}: {error}") from None
    given = {name.lower().replace("-", "_"): value for name, value in table.items()}
    for name, value in given.items():
        is_profile_file = name == "fhir_profile" and str(value).lower().endswith(".toml")
        if (name.endswith(PATH_SUFFIXES) or is_profile_file) and isinstance(value, str) and value:
            given[name] = str(path.absolute().parent / Path(value).expanduser())
    if len(given) < len(table):
        raise SetupError(f"{path} gives a setting twice, in different spellings.")
    return given


def _with_secret_files(given: dict[str, Any]) -> dict[str, Any]:
    resolved = dict(given)
    for name in SECRETS:
        if (path := resolved.pop(f"{name}_file", None)) is None:
            continue
        if name in given:
            raise SetupError(f"Settings {name} and {name}_file exclude each other. Unset one.")
        try:
            resolved[name] = Path(str(path)).expanduser().read_text(encoding="utf-8-sig").strip()
        except (OSError, ValueError) as error:
            raise SetupError(f"Setting {name}_file: {error}") from None
        if not resolved[name]:
            raise SetupError(f"Setting {name}_file: {path} is empty.")
    return resolved


def _convert(name: str, value: Any) -> Any:
    if name not in _FIELDS:
        raise SetupError(f"Unknown setting {name!r}. {did_you_mean(name, _FIELDS)}See docs/settings.md.")
    field = _FIELDS[name]
    if isinstance(value, Path | date) or (isinstance(field.default, str) and type(value) is int):
        value = str(value)
    if isinstance(value, str):
        value = value.strip()
        if isinstance(field.default, tuple):
            value = value.replace(",", " ").split()
        elif getattr(field.type, "__origin__", None) is Literal:
            value = value.lower()
    try:
        return msgspec.convert(value, field.type, strict=False)
    except msgspec.ValidationError as error:
        raise SetupError(f"Setting {name}: {error}. See docs/settings.md.") from None


def _instant(text: str) -> str:
    try:
        return datetime.fromisoformat(text.upper().replace("/", "-")).isoformat() if text else ""
    except ValueError:
        raise SetupError(
            "Setting now: write the year first, as in 2024-03-15 or 2024-03-15T09:30:00-05:00."
        ) from None


def _origin(public_url: str) -> str:
    parts = urlsplit(public_url)
    if parts.path.rstrip("/") not in ("", "/mcp"):
        raise SetupError(
            "Setting public_url: give an origin without a path, as in https://chart.example.org."
        )
    default_port = ":443" if parts.scheme == "https" else ":80"
    return public_url and f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}"


def _host(name: str, url: str) -> str:
    try:
        parts = urlsplit(url)
        plain = not (parts.username or parts.query or parts.fragment) and parts.port != 0
    except ValueError:
        plain = False
    if not (plain and parts.scheme in ("http", "https") and parts.hostname):
        raise SetupError(f"Setting {name}: give an http(s) base URL, without a user name or a query.")
    return parts.hostname


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
