"""The `foldrank` command. A subcommand's function is imported only when it runs, so that `--help` is fast."""

import argparse
import sys
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from foldrank.core import package_data
from foldrank.execution.console import exit_on_user_error, print_message


def main(argv: list[str] | None = None) -> None:
    """Run the command in `argv`. Arguments after `--` are passed to Snakemake."""
    argv, parser = sys.argv[1:] if argv is None else argv, _build_parser()
    separator = argv.index("--") if "--" in argv else len(argv)
    options = vars(parser.parse_args(argv[:separator]))
    if "snakemake_arguments" in options:
        options["snakemake_arguments"] = argv[separator + 1 :]
    if (function := options.pop("function")) is None:
        parser.print_help()
        return
    print_line = options.pop("print_line", partial(print, flush=True))
    with exit_on_user_error():
        for line in resolve_name(f"foldrank.cli.{function}")(**options) or ():
            print_line(line)


def _build_parser() -> argparse.ArgumentParser:
    """Each command names a function of this package, which takes its options and returns any lines to print."""
    parser = argparse.ArgumentParser(prog="foldrank", description="Compare N classifiers on M datasets.")
    version = "main:format_version"
    parser.add_argument("--version", action="store_const", dest="function", const=version, help="show the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def add_command(name: str, function: str, text: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        subparser.set_defaults(function=function)
        return subparser

    compare = add_command("compare", "init:compare_file", "write a study for one data file, and run it")
    compare.add_argument(
        "data_path", metavar="file", type=Path, help="a table or curves: CSV, Excel, ARFF, Parquet, R or UCR"
    )
    compare.add_argument("--target", help="the class column, by name or position from 0 (default: the last)")
    compare.add_argument("--group", help="a column whose equal values must stay in one fold")
    compare.add_argument("--drop", nargs="+", metavar="COLUMN", help="columns to leave out")
    compare.add_argument("--curves", action="store_true", help="each row is a curve, with its grid in the headers")
    compare.add_argument("--classifiers", nargs="+", metavar="NAME", help="default: seven that suit any data")
    compare.add_argument("--metric", help="to tune and rank by (default: accuracy, or AUC if one class dominates)")
    compare.add_argument("--positive", metavar="CLASS", help="the positive class, of two")
    compare.add_argument(
        "--output", "-o", metavar="DIRECTORY", help="for results/ and reports/ (default: here, unless it has a report)"
    )

    init = add_command("init", "init:write_example_study", "write a commented study to start from")
    init.add_argument("--example", choices=list(package_data.EXAMPLE_STUDIES), help="a complete study")

    check = add_command("check", "check:check_study", "validate a study, describe its data and estimate its run time")
    check.add_argument("--quick", action="store_false", dest="timed", help="fit nothing, and give no time estimate")
    run = add_command("run", "run:run_study", "run what is new in a study; arguments after -- go to Snakemake")
    for subparser in (init, check, run):
        subparser.add_argument(
            "study_path", metavar="study", nargs="?", type=Path, default="study.yaml", help="default: study.yaml"
        )
    run.add_argument("--retry", action="store_true", help="rerun every evaluation that failed")
    run.add_argument("--debug", metavar="CLASSIFIER", help="run it in this process, for tracebacks and breakpoints")
    run.add_argument("--refresh", action="store_true", help="download again, and check against the stored data")
    for subparser in (compare, run):
        subparser.add_argument("--cores", "-c", default="all", type=_parse_cores, help="default: all")
        subparser.set_defaults(snakemake_arguments=[])

    predict = add_command("predict", "predict:predict_file", "predict the classes of new rows, fitting on all rows")
    archive = add_command("archive", "archive:archive_study", "write a zip file from which a study can be run again")
    for subparser in (predict, archive):
        subparser.add_argument("study_path", metavar="study", type=Path)
        subparser.set_defaults(print_line=print_message)
    predict.add_argument(
        "data_path", metavar="file", type=Path, help="new rows with the study's columns, in any format"
    )
    predict.add_argument("--dataset", help="needed if the study has several")
    predict.add_argument("--classifier", help="default: the best on that dataset")
    predict.add_argument("--output", "-o", type=Path, required=True, help="a .csv, .parquet or .xlsx file")
    predict.add_argument("--force", action="store_true", help="overwrite a file that this command did not write")
    archive.add_argument("--output", "-o", type=Path, required=True, metavar="FILE.zip")
    archive.add_argument(
        "--no-data", action="store_false", dest="with_data", help="omit the data and row-level results"
    )
    archive.add_argument("--force", action="store_true", help="overwrite an existing file")

    rank = add_command("rank", "rank:rank_file", "statistics and a report for scores made elsewhere")
    rank.add_argument(
        "scores_path", metavar="scores", type=Path, help="a row per dataset: its name, then a column per method"
    )
    rank.add_argument("--lower-is-better", action="store_true", help="for errors, losses and times")
    rank.add_argument("--control", metavar="METHOD", help="test this method against each of the others")
    rank.add_argument("--margin", type=float, help="the largest difference that does not matter in practice")
    rank.add_argument("--score", metavar="COLUMN", help="the column of scores, if a long table has several")
    rank.add_argument("--decimal", choices=[".", ","], help="the decimal mark, if the file is ambiguous")

    add_command("list", "catalogue:list_registries", "show every classifier, basis and step with its default grid")
    return parser


def _parse_cores(text: str) -> str:
    if text != "all" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"expected a positive integer or all; got {text!r}")
    return text


def format_version() -> list[str]:
    """Return the line that `foldrank --version` prints."""
    from importlib.metadata import version

    return [f"foldrank {version('foldrank')}"]
