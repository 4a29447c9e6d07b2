"""All randomness: ties, generated names and UIDs, which follow from the seed."""

import copy
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from podplan.model.errors import InputError

_MASK = 2**64 - 1
_STEP = 0x9E3779B97F4A7C15
_TWO_WORDS = struct.Struct(">QQ")
_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"  # Kubernetes' alphabet for generated names: it spells no words
_PAIRS = [first + second for first in _ALPHABET for second in _ALPHABET]


def _mix(value: int) -> int:
    """SplitMix64's output function."""
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    value = (value ^ value >> 27) * 0x94D049BB133111EB & _MASK
    return value ^ value >> 31


def encode(number: int, length: int) -> str:
    """Return a number as `length` characters of the alphabet of generated names, for use as a template hash."""
    return "".join(_ALPHABET[number // 27**position % 27] for position in range(length))


class Choice(NamedTuple):
    """A tie that Kubernetes leaves to chance."""

    kind: str
    """`node`, `preemption`, `deletion` or `zone`."""
    subject: str
    """The key of the pod to place, of the owner that must give up a pod, or of the claim to provision."""
    options: list[str]


class ChoiceNeeded(Exception):  # noqa: N818 - it is a pause, not an error
    """Raised in place of a random choice, with nothing left half done.

    To go on, give the chooser of a fork a script, and run the fork.
    """

    def __init__(self, choice: Choice) -> None:
        self.choice = choice


class Chooser:
    """Breaks the ties that Kubernetes breaks at random: by the seed, by a script, or by pausing the run."""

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
        fork = copy.copy(self)
        fork.made = []
        return fork

    def choose(self, kind: str, subject: str, count: int, label: Callable[[int], str]) -> int:
        """Return the index of one of `count` equally good options. `label` gives the name of the option at an index."""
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
        """Return `count` options, each chosen as one tie. After a ChoiceNeeded, the next call resumes."""
        remaining, positions = list(options), list(self._interrupted)
        chosen = [remaining.pop(position) for position in positions]
        try:
            while len(chosen) < count:
                positions.append(self.choose(kind, subject, len(remaining), remaining.__getitem__))
                chosen.append(remaining.pop(positions[-1]))
        finally:
            self._interrupted = tuple(positions) if len(chosen) < count else ()
        return chosen


class Identities:
    """Generates names and UIDs. It has its own counter, so they do not depend on how ties are broken."""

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
        """Return a five-character suffix for a generated name, and a UID."""
        number, uid = self._draw()
        return _PAIRS[number % 729] + _PAIRS[number // 729 % 729] + _ALPHABET[number // 531441 % 27], uid
