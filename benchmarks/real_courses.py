"""Compares bigrade's scores with stock nbgrader's on existing nbgrader courses.

    python -m benchmarks.real_courses COURSE_DIR...

Each assignment in COURSE_DIR/source/ is graded for three simulated submissions: the solution, a
blank and a partly wrong copy. COURSE_DIR is not modified, and its nbgrader_config.py is not read.
The exit status is 1 if a command fails, or if a score differs or is held and the evidence matches
no case in docs/nbgrader.md.

Stock nbgrader runs the notebooks unconfined. Read them first.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.parity.differences import find_differences, find_documented_case
from benchmarks.parity.graders import CommandError, grade_with_bigrade
from benchmarks.parity.report import Comparison, format_comparison, format_summary
from benchmarks.parity.stock_cache import load_or_grade_with_stock
from benchmarks.parity.submissions import simulate_answers


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("course_directories", metavar="COURSE_DIR", nargs="+", type=Path)
    parser.add_argument(
        "--assignment", metavar="GLOB", default="*", help="compare only matching assignments"
    )
    parser.add_argument("--seed", type=int, default=0, help="seed of the partly wrong copy")
    parser.add_argument(
        "--keep", metavar="DIR", type=Path, help="keep the working directories, under DIR"
    )
    parser.add_argument(
        "--stock-cache",
        metavar="DIR",
        type=Path,
        help="store stock's results in DIR, and reuse those whose inputs are unchanged",
    )
    arguments = parser.parse_args(argv)
    for directory in arguments.course_directories:
        if not list_assignments(directory, "*"):
            parser.error(f"{directory} has no source/<assignment>/*.ipynb")
    arguments.sources = [
        source
        for directory in arguments.course_directories
        for source in list_assignments(directory, arguments.assignment)
    ]
    if not arguments.sources:
        parser.error(f"--assignment {arguments.assignment!r} matches no assignment")
    return arguments


def list_assignments(course_directory: Path, pattern: str) -> list[Path]:
    notebooks = course_directory.resolve().glob("source/[!.]*/[!.]*.ipynb")
    return sorted({path.parent for path in notebooks if fnmatch(path.parent.name, pattern)})


def compare_assignment(
    source: Path, working_directory: Path, seed: int, cache_directory: Path | None
) -> Comparison:
    answers = simulate_answers(source, seed)
    stock = load_or_grade_with_stock(source, answers, working_directory / "stock", cache_directory)
    bigrade = grade_with_bigrade(source, answers, working_directory / "bigrade", stock.scores)
    return Comparison(stock, bigrade, find_differences(stock, bigrade))


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    comparisons, error_count = [], 0
    for source in arguments.sources:
        course_name = source.parent.parent.name
        print(f"## {course_name}: {source.name}", flush=True)
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = Path(temporary_directory)
            if arguments.keep:
                prefix = f"{course_name}-{source.name}-"
                directory = Path(tempfile.mkdtemp(prefix=prefix, dir=arguments.keep.resolve()))
                print(f"Working directory: {directory}")
            try:
                comparison = compare_assignment(
                    source, directory, arguments.seed, arguments.stock_cache
                )
            except CommandError as error:
                error_count += 1
                print(f"NOT COMPARED: {error}\n", flush=True)
                continue
        comparisons.append(comparison)
        print(*format_comparison(comparison), "", sep="\n", flush=True)
    print("## Summary", *format_summary(comparisons, error_count), sep="\n")
    all_documented = all(
        find_documented_case(difference)
        for comparison in comparisons
        for difference in comparison.differences
    )
    return 0 if all_documented and not error_count else 1


if __name__ == "__main__":
    sys.exit(main())
