"""When two records with one Type/id are the same record."""

from hashlib import blake2b

import msgspec

from chartgate.fhir.exact_json import Json

DIRECTORY_TYPES = frozenset({"Location", "Organization", "Practitioner", "PractitionerRole"})

_canonical = msgspec.json.Encoder(enc_hook=str, order="sorted")


def fingerprint(resource: Json) -> bytes:
    """Equal for copies of one record.

    Synthea repeats a hospital or a clinician in every run, and in older versions in every bundle, with other
    visit counts and tags. So for those the identifiers decide; for all others, the whole content.
    """
    identifiers = resource.get("identifier") if resource["resourceType"] in DIRECTORY_TYPES else None
    return digest(identifiers or resource)


def digest(value: object) -> bytes:
    return blake2b(_canonical.encode(value), digest_size=16).digest()
