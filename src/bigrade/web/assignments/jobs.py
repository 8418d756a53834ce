"""The page of one job: its progress, and then its outcome."""

from typing import Any

from bigrade.gradebook import load_score_changes
from bigrade.models.errors import ValidationError
from bigrade.services import jobs
from bigrade.services.assignments import workflow
from bigrade.services.assignments.status import load_assignment_statuses
from bigrade.services.jobs.records import JobDirectory
from bigrade.web import BaseHandler, Role

MAX_LISTED_CHANGES = 200  # unless the query has `all`


class JobPageHandler(BaseHandler):
    required_role = Role.INSTRUCTOR

    async def get(self, job_id: str) -> None:
        """Respond with the page, or with the record as JSON for the page's script."""
        directory = await self.run_in_thread(JobDirectory.find, self.course, job_id)
        if not self.accepts_html:
            record = await self.run_in_thread(directory.load_record)
            return self.send_json(record)
        values = await self.run_in_thread(self._load_page_values, directory)
        max_changes = None if self.get_argument("all", None) else MAX_LISTED_CHANGES
        self.send_page("assignments/job.html", max_changes=max_changes, **values)

    async def post(self, job_id: str) -> None:
        match action := self.get_argument("action"):
            case "cancel":
                await self.run_in_thread(jobs.cancel_job, self.course, job_id)
            case "confirm" | "retry":
                start = jobs.confirm_job if action == "confirm" else jobs.retry_job
                job_id = (await self.run_in_thread(start, self.course, job_id, self.actor.name)).id
            case _:
                raise ValidationError(f"There is no action {action!r}.")
        self.redirect(self.build_url("jobs", job_id), status=303)

    def _load_page_values(self, directory: JobDirectory) -> dict[str, Any]:
        job = directory.load_record()
        statuses = []
        if job.status == "succeeded" and not job.needs_confirmation:
            statuses = load_assignment_statuses(self.gradebook, job.request.assignment)
        return {
            "status": next(iter(statuses), None),
            "workflow": workflow,
            "job": job,
            "is_cancelling": job.is_running and directory.cancellation_path.exists(),
            "messages": directory.load_messages(),
            "preview": directory.load_preview() if job.needs_confirmation else None,
            "changes": [] if job.is_running else load_score_changes(self.gradebook, job.id),
        }
