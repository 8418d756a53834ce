"""A per-user rate limit over a sliding window of one minute."""

import time
from collections import deque

from tornado.web import HTTPError


class RateLimiter:
    def __init__(self) -> None:
        self._times: dict[tuple[str, str], deque[float]] = {}

    def record_event(self, actor: str, event_name: str, max_per_minute: int) -> None:
        """Record an event, or raise HTTP 429 past `max_per_minute`. Rejections do not count."""
        times = self._times.setdefault((actor, event_name), deque(maxlen=max_per_minute))
        now = time.monotonic()
        if len(times) == max_per_minute and (wait_seconds := times[0] + 60 - now) > 0:
            limit = f"The limit is {max_per_minute} {event_name} a minute."
            raise HTTPError(429, "%s Try again in %d seconds.", limit, wait_seconds + 1)
        times.append(now)
