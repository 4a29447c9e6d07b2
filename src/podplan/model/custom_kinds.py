"""How custom kinds are named. A dump seldom has their definitions, so this goes by convention."""

DEFINITIONS = "CustomResourceDefinition.apiextensions.k8s.io"

_SHORT_NAMES = {"ro": "rollout"}


def plural_of(kind: str) -> str:
    word = kind.lower()
    if word.endswith("y") and not word.endswith(("ay", "ey", "oy")):
        return f"{word[:-1]}ies"
    return f"{word}es" if word.endswith("s") else f"{word}s"


def spells(word: str, group_kind: str) -> bool:
    """Whether `rollout`, `ro` or `rollouts.argoproj.io` stands for a custom kind. Either may lack its group."""
    (name, _, qualifier), (kind, _, group) = word.lower().partition("."), group_kind.lower().partition(".")
    return _SHORT_NAMES.get(name, name) in (kind, plural_of(kind)) and (not group or group.startswith(qualifier))
