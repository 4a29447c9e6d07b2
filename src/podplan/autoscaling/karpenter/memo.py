"""Values that are computed on first use."""

import math
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Memo:
    """Call it with a key, and a function that computes the key's value. It forgets everything when it is full."""

    def __init__(self, size: float = math.inf) -> None:
        self._size = size
        self._values: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        try:
            value: Value = self._values[key]
        except KeyError:
            if len(self._values) >= self._size:
                self._values.clear()
            value = self._values[key] = compute()
        return value
