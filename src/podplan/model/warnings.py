"""What podplan assumed or could not model, folded by cause."""

from typing import NamedTuple

_EXAMPLES = 3


class Folded(NamedTuple):
    message: str
    subjects: int
    examples: tuple[str, ...]

    def __str__(self) -> str:
        if not self.examples:
            return self.message
        rest = self.subjects - len(self.examples)
        return f"{self.message} ({', '.join(self.examples)}{f' and {rest} more' if rest else ''})"


class Warnings:
    def __init__(self) -> None:
        self._subjects: dict[str, dict[str, None]] = {}

    def add(self, message: str, subject: str = "") -> None:
        """Warnings with one message fold into one, so what differs between them belongs in `subject`."""
        subjects = self._subjects.setdefault(message, {})
        if subject:
            subjects[subject] = None

    def folded(self) -> list[Folded]:
        return [
            Folded(message, max(len(subjects), 1), tuple(subjects)[:_EXAMPLES])
            for message, subjects in self._subjects.items()
        ]

    def fork(self) -> "Warnings":
        copy = Warnings()
        copy._subjects = {message: subjects.copy() for message, subjects in self._subjects.items()}
        return copy
