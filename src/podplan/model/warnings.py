"""What podplan assumed or could not model, folded by cause."""

from collections import Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

_EXAMPLES = 3


class Topic(Enum):
    """What a warning is about, if only some answers depend on that."""

    EVICTIONS = auto()
    REPLICA_COUNTS = auto()


class GroupedWarning(NamedTuple):
    message: str
    subjects: int
    examples: tuple[str, ...]

    def __str__(self) -> str:
        if not self.examples:
            return self.message
        rest = self.subjects - len(self.examples)
        return f"{self.message} ({', '.join(self.examples)}{f' and {rest} more' if rest else ''})"


class Warnings:
    """The warnings so far, and the subjects of each: usually the keys of objects."""

    def __init__(self) -> None:
        self._subjects: dict[str, dict[str, None]] = {}
        self._forgotten: Counter[str] = Counter()
        self._topics: dict[str, Topic] = {}

    def add(self, message: str, subject: str = "", topic: Topic | None = None) -> None:
        """Add a warning. Those with one message fold into one, so what differs between them belongs in `subject`."""
        subjects = self._subjects.setdefault(message, {})
        if subject:
            subjects[subject] = None
        if topic:
            self._topics[message] = topic

    def update(self, other: "Warnings") -> None:
        """Add all of another's warnings."""
        for message, subjects in other._subjects.items():
            self._subjects.setdefault(message, {}).update(subjects)
            if message in other._topics:
                self._topics[message] = other._topics[message]

    @contextmanager
    def recording(self) -> Iterator["Warnings"]:
        """Yield a record of the warnings that are added in the block, including any that were here already."""
        record, earlier = Warnings(), (self._subjects, self._topics)
        self._subjects, self._topics = record._subjects, record._topics
        try:
            yield record
        finally:
            self._subjects, self._topics = earlier
            self.update(record)

    def withdraw(self, message: str, subject: str) -> None:
        """Take back a warning about one subject, which no longer holds."""
        subjects = self._subjects.get(message, {})
        subjects.pop(subject, None)
        if not subjects:
            self._subjects.pop(message, None)

    def forget(self, subject: str) -> None:
        """Free the name of a subject that no longer exists, unless it is shown as an example. It is still counted."""
        for message, subjects in self._subjects.items():
            if subject in subjects and subject not in islice(subjects, _EXAMPLES):
                del subjects[subject]
                self._forgotten[message] += 1

    def grouped(self, except_about: Container[Topic] = ()) -> list[GroupedWarning]:
        return [
            GroupedWarning(
                message, max(len(subjects) + self._forgotten[message], 1), tuple(islice(subjects, _EXAMPLES))
            )
            for message, subjects in self._subjects.items()
            if self._topics.get(message) not in except_about
        ]

    def fork(self) -> "Warnings":
        copy = Warnings()
        copy._subjects = {message: subjects.copy() for message, subjects in self._subjects.items()}
        copy._forgotten = self._forgotten.copy()
        copy._topics = self._topics.copy()
        return copy
