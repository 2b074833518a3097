"""The `widthlab` command."""

import argparse
import os
import sys
from pathlib import Path

import platformdirs

from widthlab import __version__
from widthlab.cache import LOCAL, is_writable
from widthlab.errors import WidthlabError

_ON_A_STUDY = {
    "plan": "estimate a study's jobs, time, memory and disk from a short timing",
    "status": "show each run's state, step, loss and time left",
    "prune": "delete results that the study's present settings and code no longer describe",
}


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        if arguments[:1] == ["run"]:
            _run(arguments[1:])
        print(_answer(_parser().parse_args(arguments)))
    except WidthlabError as error:
        sys.exit(f"widthlab: {error}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "widthlab", description="What does width buy a neural operator?"
    )
    parser.add_argument("--version", action="version", version=f"widthlab {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("run", help="run a study; takes any option of snakemake")
    inspect = commands.add_parser("inspect", help="list a data file's arrays, and print a study")
    inspect.add_argument("files", type=Path, nargs="+", metavar="FILE")
    inspect.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="a key of the data or of the study, such as one that inspect asked for",
    )
    for name, purpose in _ON_A_STUDY.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("--configfile", type=Path, nargs="+", default=[], metavar="FILE")
        command.add_argument("--config", nargs="+", default=[], metavar="KEY=VALUE")
        if name == "plan":
            command.add_argument("--cores", type=int, metavar="N", help="all, if not given")
        if name == "prune":
            command.add_argument("--delete", action="store_true", help="without it, only list them")
    return parser


def _answer(given: argparse.Namespace) -> str:
    # Each command imports its own modules, so that none waits for another's.
    if given.command == "inspect":
        from widthlab.cli.inspect import inspect

        return inspect(given.files, given.set).rstrip()
    from widthlab.cli.options import planned_study

    study = planned_study(given.configfile, given.config)
    if given.command == "plan":
        from widthlab.cli.plan import plan

        return f"{study.headline}\n{plan(study, given.cores)}"
    if given.command == "status":
        from widthlab.cli.status import status

        return f"{study.headline}\n{status(study.plan)}"
    from widthlab.cli.prune import prune

    return f"{study.headline}\n{prune(study.plan, given.delete)}"


def _run(options: list[str]) -> None:
    """Become Snakemake, so that signals and the exit status are its own."""
    from widthlab.paths import ROOT

    slurm = "profiles/slurm"
    if not Path(slurm).exists():  # outside a checkout, the name means the profile in the package
        bundled = {slurm: str(ROOT / slurm), f"--profile={slurm}": f"--profile={ROOT / slurm}"}
        options = [bundled.get(option, option) for option in options]
    # Of two values for one option Snakemake takes the later, so these are only defaults.
    defaults = ["--snakefile", str(ROOT / "workflow" / "Snakefile")]
    defaults += ["--workflow-profile", str(ROOT / "profiles" / "default")]
    if not any(
        option.startswith(("--profile", "--executor", "-j", "--jobs")) for option in options
    ):
        defaults = ["--cores", "all", *defaults]
    if not is_writable(platformdirs.user_cache_path("snakemake")):  # where it keeps its sources
        os.environ["XDG_CACHE_HOME"] = str((LOCAL / "cache").absolute())
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *defaults, *options])
