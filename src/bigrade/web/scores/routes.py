"""The page that lists score changes, for one action, one assignment or the course."""

from bigrade.gradebook.score_changes import load_score_log
from bigrade.web import BaseHandler, Role, Section

PAGE_SIZE = 200


class ScoreLogHandler(BaseHandler):
    required_role = Role.TA

    async def get(self) -> None:
        filters = {
            name: self.get_argument(name, "").replace("\0", "") or None
            for name in ("assignment", "student", "action")
        }
        start_text = self.get_argument("start", "")
        start = int(start_text[:9]) if start_text.isdecimal() else 0
        entries = await self.run_in_thread(
            load_score_log, self.gradebook, *filters.values(), offset=start, limit=PAGE_SIZE + 1
        )
        self.send_page(
            "scores/log.html",
            entries=entries[:PAGE_SIZE],
            filters=filters,
            newer_start=max(0, start - PAGE_SIZE) if start else None,
            older_start=start + PAGE_SIZE if len(entries) > PAGE_SIZE else None,
        )


SECTION = Section("scores", [("changes", ScoreLogHandler)])
