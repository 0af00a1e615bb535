"""`pyem check`: test a student's EM code, or grade a whole class.

The input is a Python file or notebook, a folder of submissions, or a table of the
iterations that a program in any language printed. `course.checking` does the testing.
This module works out which kind of input it has, and writes the results as text, as a
gradebook in CSV, or as JSON for Gradescope.
"""

import json
from argparse import Namespace
from pathlib import Path

from ..course.checking import grading, results, source
from ..course.checking.results import Report
from ..display import Summary
from ..files.writing import check_outputs, replacing, write_csv
from .options import AddArgument, nonempty_path, positive_number, whole_number
lazy from ..course.checking import traces

EXAMPLES = [
    "student.py",
    "submissions --csv grades.csv",
    "trace.csv --data data/two_gauss.dat",
]


def options(add: AddArgument) -> None:
    file_help = "a .py file or notebook; a folder of them; or a table of iterations"
    add("file", type=nonempty_path, metavar="FILE", help=file_help)
    add("--data", metavar="FILE", help="the points that the table's program ran on")
    add(
        "--dims",
        type=whole_number(1, 50),
        default=2,
        metavar="D",
        help="of the points (2)",
    )
    timeout_help = "seconds for a submission (20)"
    add(
        "--timeout",
        type=positive_number(86_400),
        default=20,
        metavar="S",
        help=timeout_help,
    )
    add(
        "--csv",
        type=nonempty_path,
        metavar="FILE",
        help="write a gradebook for the folder",
    )
    json_help = "write Gradescope's results, by default to standard output"
    add(
        "--json",
        type=nonempty_path,
        nargs="?",
        const="-",
        metavar="FILE",
        help=json_help,
    )


def run(args: Namespace) -> int:
    """Check `args.file`, print the results, and return the exit status.

    The status is 1 if a single submission or table fails, and else 0. Grading a class
    gives 0 whatever the scores are.
    """
    target = Path(args.file)
    if not (target.is_dir() or target.suffix.lower() in source.SUFFIXES):
        return _check_trace(args)
    if args.data:
        raise ValueError("--data goes with a table of iterations, not with Python")
    outputs = [Path(name) for name in (args.csv, args.json) if name not in (None, "-")]
    for output in outputs:
        if output.suffix.lower() in source.SUFFIXES:
            raise ValueError(f"{output} could be a submission, and will not be written")
    check_outputs(outputs, [])
    # A folder may be a class, or one submission in several files. --csv says that it is
    # a class, and --json alone that it is not. Otherwise its content decides.
    is_class = target.is_dir() and (
        args.csv or (not args.json and grading.is_a_class(target))
    )
    if not is_class:
        reports = [grading.one(target, args.dims, args.timeout)]
    elif students := grading.students(target, outputs):
        reports = grading.many(students, args.dims, args.timeout)
    else:
        raise ValueError(f"{target} holds no submissions")

    if args.csv:
        write_csv(args.csv, results.HEADER, (report.row() for report in reports))
    document = json.dumps(results.for_gradescope(reports), indent=2)
    if args.json and args.json != "-":
        with replacing(args.json) as file:
            print(document, file=file)
    if args.json == "-":
        print(document)
    elif is_class:
        print(_class_summary(reports))
    else:
        print(reports[0])
    if args.dims == 2 and args.json != "-" and not is_class and reports[0].passed:
        print("\nThe points had 2 coordinates. To try any d, add --dims 3.")
    return 0 if is_class or reports[0].passed else 1


def _class_summary(reports: list[Report]) -> str:
    """Return a table of each submission's score and message, and how many passed."""
    table = Summary("", [["file", "score"], *([r.name, str(r.score)] for r in reports)])
    messages = ["", *(report.message[:100] for report in reports)]
    lines = (f"{a}  {b}".rstrip() for a, b in zip(str(table).splitlines(), messages))
    passed = sum(report.passed for report in reports)
    return "\n".join([*lines, f"\n{passed} of {len(reports)} passed."])


def _check_trace(args: Namespace) -> int:
    """Check a table of iterations against `args.data`, and return the exit status."""
    if not args.data:
        Path(args.file).stat()  # If the file does not exist, report that instead.
        raise ValueError(f"{args.file} is not Python, so it needs --data FILE")
    if args.csv or args.json:
        raise ValueError("--csv and --json go with Python, not a table of iterations")
    passed, text = traces.check(args.file, args.data)
    print(text)
    return 0 if passed else 1
