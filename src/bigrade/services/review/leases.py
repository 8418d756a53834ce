"""Leases on answers, groups and submissions, so that two TAs are not assigned the same one.

Leases are advisory: they expire, and a restart drops them. Version checks prevent lost updates.
"""

import threading
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

LEASE_SECONDS = 600


def rotate_after(items: Sequence[T], key: Callable[[T], Any], after: Any) -> list[T]:
    """Return the `items` whose key is above `after`, then those whose key is below it.

    `items` must be sorted by `key`. If `after` is None, all are returned in order.
    """
    if after is None:
        return list(items)
    return [
        *items[bisect_right(items, after, key=key) :],
        *items[: bisect_left(items, after, key=key)],
    ]


class LeaseRegistry:
    """The leases of each actor. Acquiring one releases the others, unless `keep_existing`."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._leases: dict[str, tuple[float, set[Hashable]]] = {}  # actor: (expiry time, keys)
        self._lock = threading.RLock()

    def find_other_holder(self, actor: str, key: Hashable) -> str | None:
        """Return the holder of an unexpired lease on `key`, unless it is `actor`."""
        with self._lock:
            now = self._clock()
            for holder, (expires_at, keys) in self._leases.items():
                if key in keys and expires_at > now and holder != actor:
                    return holder
            return None

    def acquire_or_find_holder(
        self, actor: str, key: Hashable, keep_existing: bool = False
    ) -> str | None:
        """Lease `key` to `actor` and return None, or return the actor who already holds it."""
        self.acquire_next_lease(actor, [key], lambda _: key, keep_existing)
        return self.find_other_holder(actor, key)

    def acquire_next_lease(
        self,
        actor: str,
        candidates: Iterable[T],
        get_key: Callable[[T], Hashable],
        keep_existing: bool = False,
    ) -> T | None:
        """Lease and return the first of `candidates` that no other actor holds, if any."""
        with self._lock:
            _, existing_keys = self._leases.get(actor, (0, set()))
            keys = existing_keys if keep_existing else set()
            self._leases[actor] = self._clock() + LEASE_SECONDS, keys
            for candidate in candidates:
                if not self.find_other_holder(actor, key := get_key(candidate)):
                    keys.add(key)
                    return candidate
            return None
