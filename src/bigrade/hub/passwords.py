"""The default authenticator of `bigrade hub`: a random password for each member, in a CSV file."""

import csv
import os
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jupyterhub.auth import Authenticator
from traitlets import Unicode

PASSWORD_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"  # omits visually ambiguous characters


def generate_password() -> str:
    return "-".join("".join(secrets.choice(PASSWORD_ALPHABET) for _ in range(4)) for _ in range(4))


def read_passwords(path: Path) -> dict[str, str]:
    lines = path.read_text().splitlines() if path.exists() else []
    return {row[0]: row[1] for row in csv.reader(lines) if len(row) == 2 and row[1]}


def issue_passwords(path: Path, logins: Iterable[str]) -> dict[str, str]:
    """Return the password of each of `logins`, adding new ones to the file at `path`."""
    existing = read_passwords(path)
    issued = {login: existing.get(login) or generate_password() for login in logins}
    temporary_path = path.with_suffix(".new")
    with open(
        temporary_path, "w", newline="", opener=lambda name, flags: os.open(name, flags, 0o600)
    ) as file:
        csv.writer(file, lineterminator="\n").writerows((existing | issued).items())
    temporary_path.replace(path)
    return issued


class PasswordFileAuthenticator(Authenticator):  # type: ignore[misc]
    path = Unicode(
        help="The file of logins and passwords. It is read at each sign-in.", config=True
    )

    async def authenticate(self, handler: Any, data: dict[str, str]) -> str | None:
        login: str = self.normalize_username(data["username"].strip())
        password = read_passwords(Path(self.path)).get(login)
        entered_password = data["password"].strip().encode()
        return (
            login
            if password and secrets.compare_digest(entered_password, password.encode())
            else None
        )
