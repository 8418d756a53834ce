"""The class report page."""

import asyncio
from concurrent.futures import Future

from bigrade.reporting.analytics.copy_detection import CopyMatch
from bigrade.reporting.messages.class_report import (
    format_probability,
    format_suspected_cause,
    format_verdict_title,
)
from bigrade.reporting.rendering.scatter_plot import build_scatter_plot
from bigrade.services.review import class_report
from bigrade.services.review.context import ReviewContext
from bigrade.web.review.base import ReviewHandler, View


class ReportHandler(ReviewHandler):
    """Copy detection takes seconds, so only a request with the `wait` parameter waits for it."""

    template_name = "report.html"
    _copy_detection: Future[list[CopyMatch]] | None = None

    async def get(self, **_: str) -> None:
        if self.get_text("wait"):
            self._copy_detection = await self.run_in_thread(self._start_copy_detection)
            await asyncio.gather(asyncio.wrap_future(self._copy_detection), return_exceptions=True)
        await super().get()

    def _start_copy_detection(self) -> Future[list[CopyMatch]]:
        with self.open_context() as context:
            return class_report.start_copy_detection(context, self.runtime.backend)

    def build_view(self, context: ReviewContext) -> View:
        copy_detection = self._copy_detection or class_report.start_copy_detection(
            context, self.runtime.backend
        )
        result = class_report.create_report_snapshot(context, copy_detection)
        return {
            "report": result.statistics,
            "scatter_plot": build_scatter_plot(result.statistics.questions),
            "copy_matches": result.copy_matches,
            "copy_detection_error": result.copy_detection_error,
            "format_probability": format_probability,
            "format_suspected_cause": format_suspected_cause,
            "format_verdict_title": format_verdict_title,
        }
