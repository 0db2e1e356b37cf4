"""The command line: arguments in, a call, output. Each command imports only what it needs."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from ctxdet._utils.progress import LOGGER
from ctxdet.cli import applying, evaluating, training
from ctxdet.errors import CtxdetWarning, InputError, MissingExtraError, UnreadableImageWarning

_INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ctxdet")
def commands() -> None:
    """Better object detection from visual context, on a CPU."""


for _command in (
    evaluating.demo,
    evaluating.inspect,
    training.train,
    applying.detect,
    training.train_rescorer,
    applying.rescore,
    evaluating.evaluate,
):
    commands.add_command(_command)


def main(arguments: list[str] | None = None) -> int:
    """Runs a command. A user's mistake ends in one line and a non-zero status, not a traceback."""
    shown: dict[str, type[Warning]] = {}

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if str(message) not in shown:  # training reads an image more than once
            shown[str(message)] = category
            click.echo(f"warning: {message}", err=True)

    with warnings.catch_warnings(), _progress_in_logs():
        warnings.simplefilter("always", CtxdetWarning)
        warnings.showwarning = show
        try:
            status = commands.main(arguments, "ctxdet", standalone_mode=False)
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            return error.exit_code
        except click.ClickException as error:
            return _fail(error.format_message(), error.exit_code)
        except (InputError, MissingExtraError) as error:
            return _fail(str(error))
        except OSError as error:
            return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except MemoryError:
            return _fail("out of memory")
        except click.Abort:
            return _fail("interrupted", _INTERRUPTED)
    if unreadable := list(shown.values()).count(UnreadableImageWarning):
        return _fail(
            f"the output is complete except for {unreadable} unreadable image(s), named above"
        )
    return int(status or 0)


@contextmanager
def _progress_in_logs() -> Iterator[None]:
    """Long work also reports in lines, which show where standard error is a file."""
    handler, level = logging.StreamHandler(), LOGGER.level
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)


def _fail(message: str, status: int = 1) -> int:
    print(f"error: {' '.join(message.splitlines())}", file=sys.stderr)
    return status
