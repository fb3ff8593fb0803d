"""The `ttacope` command. Each subcommand imports its libraries only when it runs."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from ttacope_core.cli import check, demo, evaluate, inspect, run, synth, tables, train
from ttacope_core.cli.version import version
from ttacope_core.compute.process import tune_process
from ttacope_core.errors import InputError

COMMANDS = (demo, run, inspect, evaluate, check, tables, synth, train)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ttacope",
        description="6D pose and size of everyday objects from RGB-D, adapting at test time.",
    )
    parser.add_argument("--version", action="version", version=f"ttacope {version()}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.add_parser(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    arguments = build_parser().parse_args(argv or ["--help"])
    tune_process()
    # Unwinding removes half-written files, which the default action would leave behind.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status = arguments.run(arguments)
        sys.stdout.flush()
        return status or 0
    except InputError as error:
        return _fail(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("out of memory")
    except RuntimeError as error:  # torch has no one type for this across devices
        if not any(sign in str(error) for sign in ("out of memory", "can't allocate memory")):
            raise
        return _fail("out of memory; lower filter.max_objects, or use another --device")
    except KeyboardInterrupt:
        _fail("interrupted")
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, previous)


def _fail(message: str) -> int:
    print("ttacope:", " ".join(message.splitlines()), file=sys.stderr)
    return 1
