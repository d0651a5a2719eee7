"""The `tmrca` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import traceback

import typer

from tmrca_dask import __version__
from tmrca_dask.cli import date, draw, jobs, results, simulate, starter
from tmrca_dask.core.errors import TmrcaError

app = typer.Typer(
    help="Ages of alleles and per-locus TMRCAs, from one variant to whole genomes.",
    epilog="Add --verbose to any command for tracebacks.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (date, jobs, results, draw, starter):
    app.add_typer(commands.app)
app.add_typer(simulate.app, name="simulate")


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    verbose = "--verbose" in sys.argv
    # A small job would notice both: a last collection, and starting threads that it never uses.
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # Collecting takes an eighth of the time of compiling otherwise.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the locale cannot spell must not end a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tmrca_dask").setLevel(logging.DEBUG if verbose else logging.WARNING)
    for number in (signal.SIGTERM, signal.SIGHUP):
        # Unwind, so that workers are released. Under nohup, a hang-up stays ignored.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        app(
            [argument for argument in sys.argv[1:] if argument != "--verbose"], prog_name="tmrca", obj=verbose
        )
    except Exception as error:
        from tmrca_dask.cli.display import plain

        print(plain(traceback.format_exc() if verbose else f"Error: {_explain(error)}"), file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, TmrcaError) else 1)


def _explain(error: Exception) -> str:
    if isinstance(error, TmrcaError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error}. Finished work is kept: mend this, then run the same command again."
    if isinstance(error, UnicodeEncodeError):
        letters = error.object[error.start : error.end]
        return f"This locale cannot spell {letters!a}, as in a path. Set PYTHONUTF8=1, and run it again."
    return f"{type(error).__name__}: {error}\nThis was not foreseen. Add --verbose for a traceback to report."
