"""The short hash of answers, group signatures and optimistic-locking versions."""

import hashlib


def compute_short_hash(text: str) -> str:
    """Return 20 hexadecimal digits. Stored hashes locate manual grades, so never change this."""
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=10).hexdigest()
