"""Detects the loss or replacement of the secret on which stored results depend."""

from sqlalchemy import select

from bigrade.gradebook.attempts import has_results
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.hashing import compute_short_hash
from bigrade.gradebook.proposal_tables import secret_fingerprint
from bigrade.models.errors import ConfigurationError


class LostSecretError(ConfigurationError):
    """The secret that graded the stored results is missing, empty or replaced."""


def load_verified_secret(gradebook: Gradebook) -> str:
    """Return the course's secret, creating it if no result depends on an earlier one.

    It only reads the database, so it may be called in any transaction.
    """
    course = gradebook.course
    secret, fingerprint = course.read_secret(), _load_fingerprint(gradebook)
    if secret and fingerprint in (None, _compute_fingerprint(secret)):
        return secret
    if not has_results(gradebook):
        return course.create_secret()
    if secret:
        problem = "is not the one that graded this course"
    else:
        problem = "is empty" if course.secret_path.exists() else "is missing"
    raise LostSecretError(
        f".bigrade/secret {problem}. It seeds the hidden test inputs and the aliases that TAs see, "
        "so nothing is graded without it. No score or mark is erased. Restore the file from a "
        "backup or a term archive. If there is none, run `bigrade accept-new-secret`: work is then "
        "regraded on other inputs, and every alias changes."
    )


def register_secret(gradebook: Gradebook) -> None:
    """Verify the secret as `load_verified_secret` does, and record its fingerprint."""
    _set_fingerprint(gradebook, load_verified_secret(gradebook))


def accept_new_secret(gradebook: Gradebook) -> bool:
    """Use the secret in the file, or else a new one. Return False if the old one was not lost."""
    try:
        register_secret(gradebook)
    except LostSecretError:
        _set_fingerprint(gradebook, gradebook.course.create_secret())
        return True
    return False


def _compute_fingerprint(secret: str) -> str:
    return compute_short_hash(f"fingerprint {secret}")


def _load_fingerprint(gradebook: Gradebook) -> str | None:
    with gradebook.read_transaction() as connection:
        return connection.scalars(select(secret_fingerprint.c.fingerprint)).first()


def _set_fingerprint(gradebook: Gradebook, secret: str) -> None:
    if _load_fingerprint(gradebook) != (fingerprint := _compute_fingerprint(secret)):
        with gradebook.write_transaction() as connection:
            connection.execute(secret_fingerprint.delete())
            connection.execute(secret_fingerprint.insert().values(fingerprint=fingerprint))
