"""Submissions with files beside the notebook that may or may not contain the work."""

from bigrade.exchange.archive import pack_files
from tests.cases.registry import ExpectedOutcome, register_case
from tests.courses import CORRECT_ANSWERS, StudentWork

CHECKPOINT = ".ipynb_checkpoints/sums-checkpoint.ipynb"


@register_case
def work_only_in_a_checkpoint(work, directory):
    work.files = {
        CHECKPOINT: work.to_bytes(),
        work.name: StudentWork(work.course, blank=True).to_bytes(),
    }
    return ExpectedOutcome(0, "needs_review", note=f"may be in {CHECKPOINT}")


@register_case
def one_answer_beside_a_zip_of_all(work, directory):
    partial = StudentWork(work.course, blank=True).set_answers(half=CORRECT_ANSWERS["half"])
    work.files = {"ps.zip": pack_files({work.name: work.to_bytes()}), work.name: partial.to_bytes()}
    return ExpectedOutcome(1, "needs_review", note="may be in ps.zip")


@register_case
def work_beside_a_stale_checkpoint_and_a_data_zip(work, directory):
    work.files[CHECKPOINT] = StudentWork(work.course).set_answers(half="half = 2").to_bytes()
    work.files["data.zip"] = pack_files({"data.csv": b"1,2"})
    return ExpectedOutcome()


@register_case
def blank_beside_its_checkpoint(work, directory):
    work.files = dict.fromkeys(
        (work.name, CHECKPOINT), StudentWork(work.course, blank=True).to_bytes()
    )
    return ExpectedOutcome(0)
