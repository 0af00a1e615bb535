"""pyem check"""

import json
from argparse import Namespace
from pathlib import Path

from ..course.checking import grading, results, source
from ..course.checking.results import Report
from ..display import Summary
from ..files.writing import check_outputs, replacing, write_csv
from .options import Add, path, positive, whole

EXAMPLES = [
    "student.py",
    "submissions --csv grades.csv",
    "trace.csv --data data/two_gauss.dat",
]


def options(add: Add) -> None:
    kinds = "a .py file or notebook; a folder of them; or a table of iterations"
    add("file", type=path, metavar="FILE", help=kinds)
    add("--data", metavar="FILE", help="the points that the table's program ran on")
    add("--dims", type=whole(1, 50), default=2, metavar="D", help="of the points (2)")
    limit = "seconds for a submission (20)"
    add("--timeout", type=positive(86_400), default=20, metavar="S", help=limit)
    add("--csv", type=path, metavar="FILE", help="write a gradebook for the folder")
    gradescope = "write Gradescope's results, by default to standard output"
    add("--json", type=path, nargs="?", const="-", metavar="FILE", help=gradescope)


def run(args: Namespace) -> int:
    target = Path(args.file)
    if not (target.is_dir() or target.suffix.lower() in source.SUFFIXES):
        return _trace(args)
    if args.data:
        raise ValueError("--data goes with a table of iterations, not with Python")
    outputs = [Path(name) for name in (args.csv, args.json) if name not in (None, "-")]
    for output in outputs:
        if output.suffix.lower() in source.SUFFIXES:
            raise ValueError(f"{output} could be a submission, and will not be written")
    check_outputs(outputs, [])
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
    print(document if args.json == "-" else _roll(reports) if is_class else reports[0])
    if args.dims == 2 and args.json != "-" and not is_class and reports[0].passed:
        print("\nThe points had 2 coordinates. To try any d, add --dims 3.")
    return 0 if is_class or reports[0].passed else 1


def _roll(reports: list[Report]) -> str:
    table = Summary("", [["file", "score"], *([r.name, str(r.score)] for r in reports)])
    messages = ["", *(report.message[:100] for report in reports)]
    lines = (f"{a}  {b}".rstrip() for a, b in zip(str(table).splitlines(), messages))
    passed = sum(report.passed for report in reports)
    return "\n".join([*lines, f"\n{passed} of {len(reports)} passed."])


def _trace(args: Namespace) -> int:
    from ..course.checking import traces

    if not args.data:
        Path(args.file).stat()
        raise ValueError(f"{args.file} is not Python, so it needs --data FILE")
    if args.csv or args.json:
        raise ValueError("--csv and --json go with Python, not a table of iterations")
    passed, text = traces.check(args.file, args.data)
    print(text)
    return 0 if passed else 1
