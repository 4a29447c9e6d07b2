"""kubectl's flags that say which cluster to connect to, and as whom."""

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Address:
    """The values of the flags. Each field has its flag's name, but for `as_user`, which is `--as`."""

    kubeconfig: str | None = None
    context: str | None = None
    user: str | None = None
    as_user: str | None = None
    as_group: tuple[str, ...] = ()
    as_uid: str | None = None

    def flags(self) -> list[str]:
        """Return the flags that give a kubectl command the same cluster and identity."""
        words = []
        for field in fields(self):
            flag = "--as" if field.name == "as_user" else f"--{field.name.replace('_', '-')}"
            given = getattr(self, field.name)
            for value in given if isinstance(given, tuple) else [given]:
                if value is not None:
                    words += [flag, value]
        return words
