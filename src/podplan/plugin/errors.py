"""Reports a fault in a user's plugin or rule with its file and line."""

import inspect
import traceback
from collections.abc import Callable

from podplan.model.documents import Origin
from podplan.model.errors import PluginError


def raised_in(error: Exception, file: str, subject: str) -> PluginError:
    """Return the error for an exception, at the last line of the user's file that was running."""
    if isinstance(error, SyntaxError) and error.filename == file:
        return PluginError(f"{Origin(file, error.lineno)}: {type(error).__name__}: {error.msg}")
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return PluginError(
        f"{Origin(file, lines[-1] if lines else None)}: {subject} raised {type(error).__name__}: {error}"
    )


def origin_of(method: Callable[..., object]) -> Origin:
    """Return where a method is defined."""
    code = getattr(inspect.unwrap(method), "__code__", None)
    return Origin(code.co_filename, code.co_firstlineno) if code else Origin(repr(method))


def _name_of(method: Callable[..., object]) -> str:
    return getattr(method, "__qualname__", repr(method))


def call(method: Callable[..., object], *args: object) -> object:
    """Call a user's method. Raise PluginError if it raises."""
    try:
        return method(*args)
    except Exception as error:
        origin = origin_of(method)
        if error.__traceback__ and not error.__traceback__.tb_next:  # it was never entered
            raise PluginError(f"{origin}: {error}") from error
        raise raised_in(error, origin.file, _name_of(method)) from error


def wrong_result(method: Callable[..., object], result: object, expected: str) -> PluginError:
    return PluginError(f"{origin_of(method)}: {_name_of(method)} returned {result!r:.60}, but must return {expected}")


def call_for_message(method: Callable[..., object], *args: object) -> str | None:
    """Call a user's method that returns None or a message."""
    result = call(method, *args)
    if result is None or (isinstance(result, str) and result.strip()):
        return result
    raise wrong_result(method, result, "None or a message")
