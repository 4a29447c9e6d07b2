"""Loads the plugins and rules that a user names. Nothing is loaded in any other way."""

import ast
import os
import re
import runpy
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from podplan.model.documents import Origin
from podplan.model.errors import PluginError
from podplan.model.words import close_matches
from podplan.plugin.errors import raised_in
from podplan.plugin.interface import Plugin, Rule
from podplan.plugin.scheduling import UserPlugin
from podplan.scheduler.registry import PLUGINS

PluginSource = str | os.PathLike[str] | type[Plugin] | type[Rule] | Plugin | Rule
"""A Python file, a subclass of Plugin or Rule, or an instance of one."""

_MODULE_NAME = "podplan_plugin"
_MAX_WEIGHT = 100


class Extensions(NamedTuple):
    plugins: list[UserPlugin]
    rules: list[Rule]


def _classes_in(file: str) -> list[type[Plugin] | type[Rule]]:
    """Run a Python file, and return the subclasses that it defines. A name that starts with `_` is a base class."""
    if not Path(file).is_file():
        raise PluginError(f"{file}: there is no such file")
    try:
        # What the file prints must not spoil a result such as JSON.
        defined = runpy.run_path(file, {"print": partial(print, file=sys.stderr)}, _MODULE_NAME)
    except Exception as error:
        raise raised_in(error, file, "the file") from error
    classes = [
        value
        for name, value in defined.items()
        if isinstance(value, type) and issubclass(value, Plugin | Rule) and value.__module__ == _MODULE_NAME
        and not name.startswith("_")
    ]  # fmt: skip
    if not classes:
        raise PluginError(f"{file}: it defines no subclass of podplan.Plugin or podplan.Rule")
    return list(dict.fromkeys(classes))


def _misspelling(extension: Plugin | Rule) -> str | None:
    """Describe an attribute that looks like one of the interface's, where that one is not defined."""
    base = Rule if isinstance(extension, Rule) else Plugin
    own = [name for kind in type(extension).__mro__ if kind not in base.__mro__ for name in vars(kind)]
    undefined = [name for name in vars(base) if not name.startswith("_") and name not in own]
    for name in own:
        if not name.startswith("_") and (meant := close_matches(name, undefined, cutoff=0.8)):
            return f"has `{name}`; did you mean `{meant[0]}`? If not, start its name with `_`"
    return None


def _why_invalid(extension: Plugin | Rule, loaded: Extensions) -> str | None:
    if isinstance(extension, Rule):
        if type(extension).check is Rule.check:
            return "does not define `check`"
        if not isinstance(extension.name, str) or not re.fullmatch("[a-z][a-z0-9-]*", extension.name):
            return "needs a `name` of lower-case letters, digits and dashes, such as two-zones"
        if extension.severity not in ("note", "warning", "error"):
            return "needs a `severity` of note, warning or error"
        return None
    if type(extension).filter is Plugin.filter and type(extension).score is Plugin.score:
        return "defines neither `filter` nor `score`"
    if type(extension.weight) is not int or not 1 <= extension.weight <= _MAX_WEIGHT:
        return f"needs a `weight` that is a whole number from 1 to {_MAX_WEIGHT}"
    if type(extension).__name__ in [plugin.name for plugin in PLUGINS] + [plugin.name for plugin in loaded.plugins]:
        return "has the name of another plugin"
    return None


def _line_of(subclass: type, file: str) -> int | None:
    """Return the line on which a file defines a class. `inspect` cannot tell, since the file is no module."""
    if subclass.__module__ != _MODULE_NAME:
        return None
    nodes = ast.walk(ast.parse(Path(file).read_bytes()))
    return next((one.lineno for one in nodes if isinstance(one, ast.ClassDef) and one.name == subclass.__name__), None)


def _add(given: object, file: str, loaded: Extensions) -> None:
    if isinstance(given, type) and issubclass(given, Plugin | Rule):
        name = given.__name__
        try:
            given = given()
        except Exception as error:
            raise raised_in(error, file, f"{name}()") from error
    if not isinstance(given, Plugin | Rule):
        raise PluginError(f"{given!r:.60} is not a Python file, a podplan.Plugin or a podplan.Rule")
    if problem := _misspelling(given) or _why_invalid(given, loaded):
        raise PluginError(f"{Origin(file, _line_of(type(given), file))}: {type(given).__name__} {problem}")
    if isinstance(given, Plugin):
        loaded.plugins.append(UserPlugin(given))
    else:
        loaded.rules.append(given)


def load_extensions(sources: Iterable[PluginSource]) -> Extensions:
    """Load plugins and rules, in order. Raises PluginError."""
    loaded = Extensions([], [])
    for source in sources:
        if isinstance(source, str | os.PathLike):
            for subclass in _classes_in(os.fspath(source)):
                _add(subclass, os.fspath(source), loaded)
        else:
            _add(source, "plugins", loaded)
    return loaded
