"""What is known about the dump that a control plane was loaded from."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple


class Recorded(NamedTuple):
    """What the dump showed, and what it left out."""

    source: str = ""
    """For people: `built-in`, or the dump's files."""
    has_pods: bool = False
    pods_forbidden: bool = False
    unknown_kinds: frozenset[str] = frozenset()
    priorities: Mapping[str, tuple[int, str]] = {}
    claim_zones: Mapping[tuple[str, str], str] = {}
    never_ready: frozenset[Hashable] = frozenset()
    salt: str = ""
    """That of the digests which a snapshot has in place of environments and the like."""
