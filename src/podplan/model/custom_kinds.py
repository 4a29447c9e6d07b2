"""Names of custom kinds. A dump seldom has their CustomResourceDefinitions, so these follow convention."""

DEFINITIONS = "CustomResourceDefinition.apiextensions.k8s.io"

_SHORT_NAMES = {"ro": "rollout"}


def plural_of(kind: str) -> str:
    """Guess a kind's resource name: `Policy` gives `policies`."""
    word = kind.lower()
    if word.endswith("y") and not word.endswith(("ay", "ey", "oy")):
        return f"{word[:-1]}ies"
    return f"{word}es" if word.endswith("s") else f"{word}s"


def matches_kind(word: str, group_kind: str) -> bool:
    """Return True if a word such as `ro` or `rollouts.argoproj.io` names this kind. Either may lack its group."""
    name, _, qualifier = word.lower().partition(".")
    kind, _, group = group_kind.lower().partition(".")
    return _SHORT_NAMES.get(name, name) in (kind, plural_of(kind)) and (not group or group.startswith(qualifier))
