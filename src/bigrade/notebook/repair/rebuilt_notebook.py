"""The notebook that grading runs: the template's structure with the student's text."""

from dataclasses import dataclass
from functools import cached_property

from bigrade.notebook.parsing import Cell
from bigrade.notebook.template import CellRole, NotebookTemplate, TemplateCell


@dataclass(frozen=True)
class RebuiltCell:
    template_cell: TemplateCell | None  # None for a cell that the student or a repair added
    cell_type: str
    sources: tuple[str, ...]  # several if the student spread an answer over several cells
    submitted_cells: tuple[Cell, ...] = ()  # empty unless the student wrote `sources`

    @property
    def source(self) -> str:
        return "\n\n".join(self.sources)

    @property
    def role(self) -> CellRole | None:
        return self.template_cell.role if self.template_cell else None

    @property
    def is_student_written(self) -> bool:
        return bool(self.submitted_cells)

    @property
    def is_executable(self) -> bool:
        """Whether grading runs `sources`. It skips demos, and evaluates test cells separately."""
        template_cell = self.template_cell
        is_skipped = template_cell is not None and (
            template_cell.role == "test"
            or (template_cell.is_demo and template_cell.role != "answer")
        )
        return self.cell_type == "code" and not is_skipped


@dataclass(frozen=True)
class RebuiltNotebook:
    template: NotebookTemplate
    cells: tuple[RebuiltCell, ...]
    notes: tuple[str, ...] = ()  # one for each repair
    review_reasons: tuple[str, ...] = ()  # ambiguities that staff must resolve
    has_fragments: bool = False  # a block was split across cells, so its lines may be misordered
    similarity: float = 0  # of the student's file to `template`; 0 if it is another notebook

    @cached_property
    def answers(self) -> dict[str, str]:
        """The student's source for each answer cell that is not blank, by grade id."""
        return {
            cell.template_cell.released.grade_id: cell.source
            for cell in self.cells
            if cell.template_cell and cell.role == "answer" and cell.is_student_written
        }
