"""The programs. They import nothing until they can end quietly: on Ctrl-C, a closed pipe or a full disk."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports those signals


def _escape_what_cannot_be_encoded() -> None:
    """Windows gives a redirected stream a code page, which lacks most letters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _buffer_output() -> None:
    """Under PYTHONUNBUFFERED, a write that is cut short would lose the rest with no error."""
    stream = sys.stdout
    if isinstance(stream, io.TextIOWrapper) and isinstance(raw := stream.buffer, io.RawIOBase):
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, line_buffering=True)


@contextmanager
def _ending_quietly() -> Iterator[None]:
    """Left to click, Ctrl-C and a closed pipe would exit 1, which means that there is a finding."""
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        sys.exit(_INTERRUPTED)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    _buffer_output()
    _escape_what_cannot_be_encoded()
    stdout = sys.stdout
    try:
        yield
    except SystemExit:
        if sys.stdout is not stdout:  # click wraps it on a closed pipe, and gives no other sign
            sys.exit(_PIPE_CLOSED)
        raise
    except BrokenPipeError:
        os._exit(_PIPE_CLOSED)
    except (OSError, MemoryError) as error:
        with suppress(OSError):
            print(f"error: {'out of memory' if isinstance(error, MemoryError) else error}", file=sys.stderr, flush=True)
        os._exit(2)  # a last flush would fail again
    finally:
        # Whatever an import has made of the exception. A shell ends its loop only if the signal ended us.
        if interrupted:
            if os.name == "posix":
                signal.raise_signal(signal.SIGINT)
            os._exit(_INTERRUPTED)


def main() -> None:
    with _ending_quietly():
        from podplan import cli

        cli.main()


def kubectl_plugin() -> None:
    """What kubectl runs for `kubectl podplan`. It uses the current context and its namespace."""
    with _ending_quietly():
        from podplan.cli import live_options, main

        main(live_options.PLUGIN)


if __name__ == "__main__":
    main()
