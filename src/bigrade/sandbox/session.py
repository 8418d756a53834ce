"""Runs one notebook in a sandbox, then calls its functions at each question's checkpoint.

Every cell runs, and its output is collected, before the first call is made. So whatever student
code does with a hidden input, no channel is left by which it could reach the student.

A timeout or crash fails only the step that caused it. The session starts a new sandbox and runs
the cells again, each up to the statement that stopped it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import structs

from bigrade.course import Limits
from bigrade.sandbox.client import Sandbox, SandboxOwner, SandboxProcess, get_outcomes
from bigrade.sandbox.errors import ProcessStoppedError, create_malformed_reply_error
from bigrade.sandbox.file_tree import FileTree
from bigrade.sandbox.launcher import ForkServerClient
from bigrade.sandbox.limits.budget import SubmissionTimeoutError, TimeBudget
from bigrade.sandbox.protocol.messages import (
    CallbackReply,
    CallbackRequest,
    CallFunction,
    CallOutcome,
    CallReply,
    CellResult,
    CompileCells,
    Failure,
    ReadVariables,
    RootCause,
    RunCell,
)

MAX_RESTARTS = 100
_SKIP_CELL = -1  # the `statement_count` of a cell that stopped the process while it was parsed
_CALL_REPLY_TYPES: tuple[type[CallReply | CallbackRequest], ...] = (CallReply, CallbackRequest)

CallbackHandler = Callable[[CallbackRequest], CallOutcome]


@dataclass(frozen=True)
class QuestionStep:
    """A question's test cell. The variables `names` are read there, or else a snapshot is taken."""

    question: str
    names: tuple[str, ...] = ()


Step = RunCell | QuestionStep


class NotebookSession(SandboxOwner):
    """Runs `steps` among the files of `tree`. `limits` overrides the time limits of `server`."""

    def __init__(
        self,
        server: ForkServerClient,
        tree: FileTree,
        steps: Sequence[Step],
        submission_budget: TimeBudget,
        limits: Limits | None = None,
    ) -> None:
        super().__init__(server, tree)
        self._steps, self._submission_budget = list(steps), submission_budget
        self._limits = limits or server.limits
        self._snapshots: dict[str, SandboxProcess] = {}  # of the current sandbox, by question
        self._start_count = 0
        self._has_run = False
        self._stops: dict[int, ProcessStoppedError] = {}  # by step index
        # The indices of steps that a background process may have stopped.
        self._kill_background_before: set[int] = set()
        # A snapshot loses the notebook's threads and cannot use its pools. A question that fails
        # in such a snapshot is called in the child itself, run as far as its checkpoint.
        self._forked_without_threads: set[str] = set()
        self._unforked_questions: set[str] = set()
        self._last_question: str | None = None  # at whose checkpoint the current run ended early
        self.cell_results: dict[int, CellResult] = {}  # by step index
        self.variables: dict[str, dict[str, CallOutcome]] = {}  # by question, then name
        self.cell_budgets: list[TimeBudget] = []
        self.question_budgets: list[TimeBudget] = []

    def create_question_budget(self) -> TimeBudget:
        budget = TimeBudget(self._limits.question_seconds, self._submission_budget)
        self.question_budgets.append(budget)
        return budget

    def run_steps(self) -> Sandbox:
        """Return a sandbox that has run every step. Only the first complete run is recorded."""
        while self._sandbox is None:
            if self._start_count > MAX_RESTARTS:
                raise SubmissionTimeoutError
            self._start_count += 1
            self._snapshots = {}
            sandbox = self._start_sandbox()
            if self._precompile_cells(sandbox):
                self._run_in_sandbox(sandbox)
        self._has_run = True
        return self._sandbox

    def call_function(
        self,
        question: str,
        call: CallFunction,
        budget: TimeBudget,
        handler: CallbackHandler | None = None,
    ) -> list[CallOutcome]:
        """Run `call` at the checkpoint of `question`, or raise `ProcessStoppedError`.

        `handler` computes the result of each function in `call.callbacks`.
        """
        self.run_steps()
        if question in self._forked_without_threads - self._unforked_questions:
            spent_seconds = budget.spent_seconds
            try:
                outcomes = self._send_call(question, call, budget, handler)
                if not any(outcome.failure for outcome in outcomes):
                    return outcomes
            except ProcessStoppedError:
                budget.spent_seconds = spent_seconds
            self._unforked_questions.add(question)
        return self._send_call(question, call, budget, handler)

    def finish_question(self, question: str) -> None:
        """Kill any process that the calls of `question` left running."""
        if self._last_question:
            self.close()
            self._last_question = None
        elif self._sandbox and question in self._snapshots:
            self._sandbox.kill_background_processes(self._snapshots[question])

    def _send_call(
        self, question: str, call: CallFunction, budget: TimeBudget, handler: CallbackHandler | None
    ) -> list[CallOutcome]:
        last_question = question if question in self._unforked_questions else None
        if last_question != self._last_question:
            self.close()
            self._last_question = last_question
        sandbox = self.run_steps()
        if question not in self._snapshots:
            raise ProcessStoppedError("crash", "left the Python process unable to go on")
        process = self._snapshots[question]
        try:
            reply = sandbox.send_request(process, call, _CALL_REPLY_TYPES, budget)
            while isinstance(reply, CallbackRequest):
                if handler is None or reply.name not in call.callbacks:
                    raise create_malformed_reply_error()
                callback_reply = CallbackReply(handler(reply))
                reply = sandbox.send_request(process, callback_reply, _CALL_REPLY_TYPES, budget)
            return get_outcomes(reply, len(call.cases))
        except ProcessStoppedError:
            self.close()
            raise

    def _precompile_cells(self, sandbox: Sandbox) -> bool:
        """Return whether `sandbox` is still open.

        Only the first run precompiles, so the second shows which cell stopped the compiler.
        """
        cells = [step for step in self._steps if isinstance(step, RunCell)]
        # A `__future__` import changes how later cells compile.
        if self._start_count == 1 and not any("__future__" in cell.source for cell in cells):
            budget = self._create_cell_budget()
            try:
                sandbox.send_request(sandbox.child, CompileCells(cells), (CellResult,), budget)
            except ProcessStoppedError:
                self.close()
        return self._sandbox is not None

    def _create_cell_budget(self) -> TimeBudget:
        budget = TimeBudget(self._limits.cell_seconds, self._submission_budget)
        self.cell_budgets.append(budget)
        return budget

    def _run_in_sandbox(self, sandbox: Sandbox) -> None:
        """Leave `sandbox` ready for calls, or close it if a step was stopped."""
        for index, step in enumerate(self._steps):
            if index in self._kill_background_before:
                sandbox.kill_background_processes(sandbox.child)
            has_background_work = index > 0 and sandbox.has_background_work()
            try:
                if isinstance(step, RunCell):
                    self._run_cell(sandbox, index, step)
                elif step.names:
                    self._read_variables(sandbox, index, step)
                elif index not in self._stops:
                    self._take_snapshot(sandbox, index, step.question, has_background_work)
            except ProcessStoppedError as stop:
                self.close()
                if has_background_work and index not in self._kill_background_before:
                    self._kill_background_before.add(index)
                else:
                    self._record_stop(index, step, stop)
                return
            if sandbox.child in self._snapshots.values():
                return
        sandbox.kill_child()
        sandbox.kill_background_processes(sandbox.child)

    def _run_cell(self, sandbox: Sandbox, index: int, cell: RunCell) -> None:
        budget = self._create_cell_budget()
        if cell.statement_count == _SKIP_CELL:
            result = CellResult()
        else:
            result = sandbox.send_request(sandbox.child, cell, (CellResult,), budget)
        if stop := self._stops.get(index):
            failure = _convert_stop(stop)
            result = structs.replace(result, failure=failure, root_cause=cell.stop_cause)
        if not self._has_run:
            self.cell_results[index] = result

    def _read_variables(self, sandbox: Sandbox, index: int, checkpoint: QuestionStep) -> None:
        budget, names = self._create_cell_budget(), checkpoint.names
        if stop := self._stops.get(index):
            outcomes = [CallOutcome(failure=_convert_stop(stop))] * len(names)
        else:
            reply = sandbox.send_request(sandbox.child, ReadVariables(names), (CallReply,), budget)
            outcomes = get_outcomes(reply, len(names))
        if not self._has_run:
            self.variables[checkpoint.question] = dict(zip(names, outcomes, strict=True))

    def _take_snapshot(
        self, sandbox: Sandbox, index: int, question: str, has_background_work: bool
    ) -> None:
        budget = self._create_cell_budget()
        is_last_step = index + 1 == len(self._steps)
        if question == self._last_question or (is_last_step and not has_background_work):
            self._snapshots[question] = sandbox.enter_call_mode(budget)
        else:
            self._snapshots[question] = sandbox.fork_snapshot(budget)
        if has_background_work:
            self._forked_without_threads.add(question)

    def _record_stop(self, index: int, step: Step, stop: ProcessStoppedError) -> None:
        """Truncate the cell at `index` before the statement that `stop` interrupted."""
        first_stop = self._stops.setdefault(index, stop)
        if isinstance(step, RunCell):
            count = stop.progress_index
            if step.statement_count is not None:  # the child's index is untrusted
                count = min(count, step.statement_count - 1)
            cause = RootCause(first_stop.kind)
            self._steps[index] = structs.replace(step, statement_count=count, stop_cause=cause)


def _convert_stop(stop: ProcessStoppedError) -> Failure:
    return Failure("Stopped", f"the cell {stop}", stop_kind=stop.kind)
