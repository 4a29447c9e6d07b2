"""The one source of chance: ties, names and UIDs, all from the seed."""

import copy
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from podplan.model.errors import InputError

_MASK = 2**64 - 1
_STEP = 0x9E3779B97F4A7C15
_TWO_WORDS = struct.Struct(">QQ")
_LETTERS = "bcdfghjklmnpqrstvwxz2456789"  # Kubernetes' alphabet for generated names: it spells no words
_PAIRS = [first + second for first in _LETTERS for second in _LETTERS]


def _mix(value: int) -> int:
    """SplitMix64's output function."""
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    value = (value ^ value >> 27) * 0x94D049BB133111EB & _MASK
    return value ^ value >> 31


def encode(number: int, length: int) -> str:
    return "".join(_LETTERS[number // 27**place % 27] for place in range(length))


class Choice(NamedTuple):
    """A tie that Kubernetes leaves to chance."""

    kind: str
    """`node`, `preemption`, `deletion` or `zone`."""
    subject: str
    """The key of the pod to place, of the owner that must give up a pod, or of the claim to provision."""
    options: list[str]


class ChoiceNeeded(Exception):  # noqa: N818 - it is a pause, not an error
    """Raised in place of a draw. Nothing is left half done: give a fork's chooser a script, and settle again."""

    def __init__(self, choice: Choice) -> None:
        self.choice = choice


class Chooser:
    def __init__(self, seed: int) -> None:
        self._state = _mix(seed & _MASK)
        self.script: Sequence[str] = ()
        """The options to take at the next ties, in order."""
        self.stops = False
        """Whether to raise ChoiceNeeded, rather than draw, once the script has run out."""
        self.made: list[str] = []
        """The option taken at each tie since this chooser was made or forked."""
        self._interrupted: tuple[int, ...] = ()

    def fork(self) -> "Chooser":
        twin = copy.copy(self)
        twin.made = []
        return twin

    def choose(self, kind: str, subject: str, count: int, label: Callable[[int], str]) -> int:
        if count == 1:
            return 0
        if self.script:
            options = [label(number) for number in range(count)]
            if self.script[0] not in options:
                raise InputError(
                    f"choice {self.script[0]!r} is not among the ties for {subject}: {', '.join(options[:5])}"
                )
            chosen, self.script = options.index(self.script[0]), self.script[1:]
        elif self.stops:
            raise ChoiceNeeded(Choice(kind, subject, [label(number) for number in range(count)]))
        else:
            self._state = self._state + _STEP & _MASK
            chosen = _mix(self._state) % count
        self.made.append(label(chosen))
        return chosen

    def choose_several(self, kind: str, subject: str, options: Sequence[str], count: int) -> list[str]:
        """One tie for each. If it has to stop midway, the next call goes on from there."""
        left, places = list(options), list(self._interrupted)
        chosen = [left.pop(place) for place in places]
        try:
            while len(chosen) < count:
                places.append(self.choose(kind, subject, len(left), left.__getitem__))
                chosen.append(left.pop(places[-1]))
        finally:
            self._interrupted = tuple(places) if len(chosen) < count else ()
        return chosen


class Identities:
    """Names and UIDs. They come from a counter of their own, so how ties fall does not change them."""

    def __init__(self, seed: int) -> None:
        self._state = _mix(~seed & _MASK)

    def _draw(self) -> tuple[int, str]:
        self._state = self._state + _STEP & _MASK
        number = _mix(self._state)
        h = _TWO_WORDS.pack(number, self._state).hex()
        return number, f"{h[:8]}-{h[8:12]}-4{h[13:16]}-8{h[17:20]}-{h[20:]}"

    def uid(self) -> str:
        return self._draw()[1]

    def next(self) -> tuple[str, str]:
        """A five-letter suffix for a generated name, and a UID."""
        number, uid = self._draw()
        return _PAIRS[number % 729] + _PAIRS[number // 729 % 729] + _LETTERS[number // 531441 % 27], uid
