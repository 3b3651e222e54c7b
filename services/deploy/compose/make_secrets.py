"""Generate the compose stack's secrets. Each folder is a volume that only the service of that name mounts."""

import json
import os
import secrets
from pathlib import Path

import click

from chartgate.secret import sync_folder


@click.command()
@click.argument("root", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--medplum", is_flag=True, help="Also those of Medplum, PostgreSQL and Redis.")
def main(root: Path, medplum: bool) -> None:
    kept(root / "gateway/token")
    kept(root / "gateway/audit-key")
    kept(root / "grafana/admin-password")
    kept(root / "grafana/secret-key")
    write(root / "opa/gateway.json", json.dumps({"gateway": {"token": kept(root / "gateway/opa-token")}}))
    write(root / "opa/bundle-token", kept(root / "policy/bundle-token"))
    if medplum:
        passwords = {
            "MEDPLUM_DATABASE_PASSWORD": kept(root / "postgres/password"),
            "MEDPLUM_REDIS_PASSWORD": kept(root / "redis/password"),
            "MEDPLUM_DEFAULT_SUPER_ADMIN_PASSWORD": kept(root / "medplum/admin-password"),
            "MEDPLUM_DEFAULT_SUPER_ADMIN_CLIENT_SECRET": kept(root / "seed/super-admin-secret"),
        }
        write(root / "medplum/passwords.cjs", f"Object.assign(process.env, {json.dumps(passwords)});")
        write(root / "redis/redis.conf", f"requirepass {passwords['MEDPLUM_REDIS_PASSWORD']}")


def kept(path: Path) -> str:
    """The secret in this file, which is generated if the file is missing."""
    if not path.exists():
        write(path, secrets.token_hex(32))
    return path.read_text().strip()


def write(path: Path, text: str) -> None:
    draft = path.with_name(".draft")
    with draft.open("w") as file:
        print(text, file=file, flush=True)
        os.fsync(file.fileno())
    # Each image has a user of its own. The mounts decide who sees a secret.
    draft.chmod(0o644)
    draft.replace(path)
    sync_folder(path.parent)


if __name__ == "__main__":
    main()
