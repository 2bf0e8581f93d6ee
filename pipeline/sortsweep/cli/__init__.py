"""The command line. Each command has a module of this package, which is imported late."""

import argparse
import importlib
import io
import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from sortsweep.calls import show_messages
from sortsweep.cli import supported
from sortsweep.errors import Invalid, UserError
from sortsweep.settings import values
from sortsweep.studies.project import RESOURCES


class _Termination:
    """Makes a signal unwind as Ctrl-C does. It keeps a note, since Ray replaces the exception."""

    received: int = signal.SIGINT

    def __call__(self, number: int, _frame: object) -> None:
        self.received = number
        raise KeyboardInterrupt


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    show_messages()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="replace")  # DVC reads through a pipe
    if reason := supported.obstacle():
        print(reason, file=sys.stderr)
        return 1
    termination = _Termination()
    handlers = {
        number: signal.signal(number, termination)
        for number in (signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN  # as `nohup` asks
    }
    try:
        importlib.import_module(f"sortsweep.cli.{options.command}").main(options)
    except UserError as error:
        print(error, file=sys.stderr)
        return 1
    except BrokenPipeError:  # as in `sortsweep plan | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        if error.filename is None:
            raise
        print(f"{error.filename}: {error.strerror}.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nStopped. Finished runs are kept. Run the command again to go on.", file=sys.stderr)
        return 128 + termination.received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return 0


def _checked(parse: values.Parser) -> Callable[[str], object]:
    def convert(text: str) -> object:
        try:
            return parse(text)
        except Invalid as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _duration(text: object) -> float:
    units = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
    spelled = str(text).lower().replace(" ", "").replace("min", "m")
    if not re.fullmatch(r"(\d+(\.\d+)?[dhms])+", spelled):
        raise Invalid(f'must be a time with its unit, such as 90s, 45m or 1h30m, but is "{text}".')
    return sum(float(count) * units[unit] for count, unit in re.findall(r"([\d.]+)(\w)", spelled))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sortsweep",
        description="Run sweeps of differentiable sorters, in the project in the current folder.",
    )
    profile_help = "in place of the profile in params.yaml"
    parser.add_argument("--profile", metavar="NAME", help=profile_help)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name != "init":
            sub.add_argument(
                "--profile", metavar="NAME", default=argparse.SUPPRESS, help=profile_help
            )
        return sub

    init = command("init", "Write a working project: dvc.yaml, params.yaml and sweeps/.")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument(
        "--blank", action="store_true", help="with one small study in place of the papers' studies"
    )

    data = command("data", "Check the studies, then fetch, check and prepare their data sets.")
    _add_studies(data, "*")
    data.add_argument(
        "--defer-downloads", action="store_true", help="leave a download to the run that needs it"
    )

    plan = command("plan", "List the runs, which are done, and the time that the rest will take.")
    _add_studies(plan, "*")
    _add_sweep_options(plan)
    plan.add_argument("--json", action="store_true", help="print the counts; time nothing")
    plan.add_argument("--time", action="store_true", help="with --json: time a few steps too")
    plan.add_argument(
        "--timings", type=Path, metavar="FILE", help="go by a checkup's file, and time nothing here"
    )

    _add_checkup(command("checkup", "Check the kernels, and time them and training, on a GPU."))

    run = command("run", "Run what is missing, and print the results.")
    _add_studies(run, "*")
    _add_sweep_options(run)
    run.add_argument("--csv", type=Path, metavar="FILE", help="also write the rows of runs.csv")
    run.add_argument(
        "--budget",
        type=_checked(_duration),
        metavar="TIME",
        help="save checkpoints and stop after this long, such as 45m or 8h",
    )
    run.add_argument("--no-track", action="store_true", help="leave MLflow to `sortsweep track`")

    run.add_argument(
        "--bundle",
        action="store_true",
        help="copy the studies' runs to reports/<profile>/runs for DVC, and print no tables",
    )

    status = command("status", "Show how far each study is, also during a sweep.")
    _add_source(status)
    status.add_argument("--json", action="store_true", help="print JSON in place of the table")

    runs = command("runs", "List the runs, tuning runs too.")
    runs.add_argument("studies", nargs="*", metavar="STUDY", help="only these (default: all)")
    _add_source(runs)
    _add_where(runs, "only the runs with this value in a column, such as role=final")
    runs.add_argument("--sort", metavar="METRIC", help="put the best on this metric first")
    runs.add_argument("--all", action="store_true", help="add the runs that no study has now")
    runs.add_argument("--json", action="store_true", help="print every column as JSON")

    show = command("show", "Show one run's settings, scores, curve and origin.")
    show.add_argument("run", metavar="RUN", help="a run's name, or its start")
    _add_source(show)

    gc = command("gc", "List the runs and weights that no study needs.")
    gc.add_argument("--yes", action="store_true", help="delete them")
    gc.add_argument(
        "--gone", nargs="+", default=[], metavar="STUDY", help="studies that you deleted for good"
    )

    track = command("track", "Mirror the records into MLflow.")
    track.add_argument("--follow", action="store_true", help=argparse.SUPPRESS)  # for `run` alone

    report = command("report", "Build the tables, the figures and the page.")
    _add_source(report)
    report.add_argument("--out", type=Path, metavar="DIR", help="in place of reports/<profile>")
    report.add_argument(
        "--readme", type=Path, metavar="FILE", help="write the findings between its two marks"
    )

    ui = command("ui", "Open MLflow's UI on the project's runs.")
    ui.add_argument("study", nargs="?", type=Path, metavar="STUDY", help="the one to open first")
    ui.add_argument(
        "--port",
        type=_checked(values.integer(at_least=1, at_most=65535)),
        help="default: 5000 if it is free, or else any free one",
    )
    ui.add_argument("--no-browser", action="store_true", help="only print the address")

    predict = command("predict", "Put images, or the rows of a table, in order with a model.")
    predict.add_argument(
        "run",
        metavar="RUN",
        help="a run's name, its start or its MLflow ID; or a ranking study, for its best run",
    )
    predict.add_argument("files", nargs="+", type=Path, metavar="FILE")
    predict.add_argument("--out", type=Path, metavar="FILE", help="write here, and do not print")
    return parser


def _add_checkup(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default="checkup.json", metavar="FILE", help="default: %(default)s"
    )
    parser.add_argument(
        "--device", choices=["auto", "cuda", "cpu"], default="auto", help="default: a GPU, if any"
    )
    parser.add_argument(
        "--budget", type=_checked(_duration), default="9m", metavar="TIME", help="default: 9m"
    )
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="PHASE",
        help="any of kernels, networks, sorters, steps, estimates and cell",
    )
    parser.add_argument(
        "--show", type=Path, metavar="FILE", help="print an earlier checkup's tables; run nothing"
    )


def _add_studies(parser: argparse.ArgumentParser, count: str) -> None:
    default = " (default: those in params.yaml)" if count == "*" else ""
    summary = f"a study's file, or its name in sweeps/{default}"
    parser.add_argument("studies", nargs=count, type=Path, metavar="STUDY.yaml", help=summary)


def _add_source(parser: argparse.ArgumentParser) -> None:
    summary = "read the store in DIR by itself, in place of the project"
    parser.add_argument("--from", dest="source", type=Path, metavar="DIR", help=summary)


def _add_where(parser: argparse.ArgumentParser, summary: str) -> None:
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help=f"{summary}; may be repeated",
    )


def _add_sweep_options(parser: argparse.ArgumentParser) -> None:
    _add_where(parser, "only these cells or seeds, such as n=5 or seed=42,84")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="replace a setting or an axis for this command, such as lr=1e-3,3e-3; may be repeated",
    )
    parser.add_argument(
        "--no-search", action="store_true", help="run the cells on their own values, untuned"
    )
    parser.add_argument(
        "--local",
        action="store_true",
        help="train without Ray or MLflow, in this process unless --jobs or --gpus asks for more",
    )
    parser.add_argument(
        "--address",
        help="a Ray cluster, as HOST:PORT or auto (default: RAY_ADDRESS, or else one is started)",
    )
    parser.add_argument("--wait", action="store_true", help="wait for an autoscaler's nodes")
    for key, summary in {
        "cpus": "CPUs for each trial",
        "gpus": "the share of a GPU for each trial, from 0 to 1",
        "jobs": "the most trials at a time",
    }.items():
        parser.add_argument(
            f"--{key}", type=_checked(RESOURCES[key]), default=argparse.SUPPRESS, help=summary
        )
