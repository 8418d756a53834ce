"""The staff's page of assignments, and the forms that rename, remove and restore one."""

import asyncio
from contextlib import suppress

from bigrade.exchange.formatting import format_publication
from bigrade.models.errors import ValidationError
from bigrade.reporting.messages.baseline import format_solution_warnings
from bigrade.services import jobs
from bigrade.services.assignments import steps, workflow
from bigrade.services.assignments.source_comparison import start_comparison
from bigrade.services.assignments.status import AssignmentStatus, load_assignment_statuses
from bigrade.services.exchange import releases
from bigrade.services.exchange.formatting import (
    format_release,
    format_unpublication,
    format_withdrawal,
)
from bigrade.services.grading.solution_check import check_solution
from bigrade.services.jobs.launcher import require_no_running_job
from bigrade.services.jobs.records import JobDirectory
from bigrade.services.term.assignment_lifecycle import check_new_name
from bigrade.web import BaseHandler, Role

# The first load after an edit waits this long for the comparison. Then the page shows its progress.
COMPARISON_TIMEOUT_SECONDS = 3
COMPARISON_POLL_SECONDS = 0.1


class AssignmentsPageHandler(BaseHandler):
    required_role = Role.TA

    async def get(self) -> None:
        statuses = await self.run_in_thread(load_assignment_statuses, self.gradebook)
        if comparison := await self.run_in_thread(start_comparison, self.course, statuses):
            comparison = await self._wait_for_job(comparison)
            statuses = await self.run_in_thread(load_assignment_statuses, self.gradebook)
        self.send_page(
            "assignments/assignments.html",
            statuses=statuses,
            comparison=comparison,
            workflow=workflow,
        )

    async def post(self) -> None:
        """Start a job for the argument `step`, or apply `action` at once, as scripts do."""
        self.require_role(Role.INSTRUCTOR)
        assignment = self.get_argument("assignment")
        if step := self.get_argument("step", None):
            job = await self.run_in_thread(self._start_step, step, assignment)
            return self.redirect(self.build_url("jobs", job.id), status=303)
        notice = await self.run_in_thread(self._run_action, self.get_argument("action"), assignment)
        self.redirect_with_notice(notice, self.build_url("assignments"))

    async def _wait_for_job(self, job: jobs.JobRecord) -> jobs.JobRecord:
        directory = JobDirectory.find(self.course, job.id)
        with suppress(TimeoutError):
            async with asyncio.timeout(COMPARISON_TIMEOUT_SECONDS):
                while (job := await self.run_in_thread(directory.load_record)).is_running:
                    await asyncio.sleep(COMPARISON_POLL_SECONDS)
        return job

    def _start_step(self, step: str, assignment: str) -> jobs.JobRecord:
        request = steps.create_step_request(self.gradebook, step, assignment)
        return jobs.start_job(self.course, request, self.actor.name)

    def _run_action(self, action: str, assignment: str) -> str:
        """Apply `action` to `assignment`, and return the notice to show."""
        require_no_running_job(self.course, assignment)
        match action:
            case "release":
                dates = releases.release_assignment(self.gradebook, assignment)
                message = format_release(assignment, dates, self.course.settings.zone)
                solution_check = check_solution(self.course, assignment, self.runtime.backend)
                return " Warning: ".join([message, *format_solution_warnings(solution_check)])
            case "withdraw":
                releases.withdraw_assignment(self.gradebook, assignment)
                return format_withdrawal(assignment)
            case "publish":
                result = releases.publish_grades(self.gradebook, assignment, self.runtime.backend)
                return format_publication(result)
            case "unpublish":
                releases.unpublish_grades(self.gradebook, assignment)
                return format_unpublication(assignment)
        raise ValidationError(f"There is no action {action!r}.")


class LifecycleHandler(BaseHandler):
    required_role = Role.INSTRUCTOR

    async def get(self, assignment: str, action: str) -> None:
        status = await self.run_in_thread(self._load_status, assignment)
        self.send_page("assignments/lifecycle.html", status=status, action=action)

    async def post(self, assignment: str, action: str) -> None:
        await self.run_in_thread(self._load_status, assignment)
        title = f"{action.capitalize()} {assignment}"
        if action == "rename":
            new_name = self.get_argument("name")
            await self.run_in_thread(check_new_name, self.gradebook, assignment, new_name)
            request = jobs.create_request(steps.run_rename, title, assignment, new_name=new_name)
        else:
            is_removed = action == "remove"
            request = jobs.create_request(
                steps.run_removal, title, assignment, is_removed=is_removed
            )
        job = await self.run_in_thread(jobs.start_job, self.course, request, self.actor.name)
        self.redirect(self.build_url("jobs", job.id), status=303)

    def _load_status(self, assignment: str) -> AssignmentStatus:
        if not (statuses := load_assignment_statuses(self.gradebook, assignment)):
            self.course.require_assignment(assignment)  # raises, with a suggestion
        return statuses[0]
