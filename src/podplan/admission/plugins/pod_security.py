"""The PodSecurity plugin: holds pods to the Pod Security Standard that their namespace's labels name."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from podplan.admission import containers, refusals
from podplan.admission.plugins import security_standards
from podplan.admission.plugins.security_standards import FailedControl
from podplan.model.documents import Json
from podplan.model.policies import Namespace
from podplan.model.view import ClusterView

_LABEL = "pod-security.kubernetes.io/"
ENFORCE = f"{_LABEL}enforce"
_WARN = f"{_LABEL}warn"
_LEVELS = ("privileged", "baseline", "restricted")
_VERSION = re.compile(r"latest|v1\.(0|[1-9][0-9]{0,17})")


class Policy(NamedTuple):
    """A level of the Pod Security Standards at one version, such as `baseline:v1.30`."""

    level: str = "privileged"
    version: str = "latest"

    def __str__(self) -> str:
        return f"{self.level}:{self.version}"

    def violations(self, pod: Json, view: ClusterView) -> list[FailedControl]:
        """Return how a pod or a template violates the policy. A version newer than the cluster's is the cluster's."""
        if self.level == "privileged":
            return []
        minor = view.behaviours.version.minor
        if self.version != "latest":
            minor = min(minor, int(self.version.removeprefix("v1.")))
        return security_standards.violations(pod, minor, restricted=self.level == "restricted")

    def describe(self, violations: Iterable[FailedControl]) -> str:
        return f'PodSecurity "{self}": {", ".join(map(str, violations))}'


_PRIVILEGED = Policy("privileged")


def _policy(labels: Mapping[str, str], label: str) -> Policy:
    """Read one mode's labels. An unknown level counts as privileged: only `--anonymize` can have written it."""
    if label not in labels:
        return _PRIVILEGED
    level, version = labels[label], labels.get(f"{label}-version", "latest")
    return Policy(level if level in _LEVELS else "privileged", version if _VERSION.fullmatch(version) else "latest")


def enforced(labels: Mapping[str, str]) -> Policy:
    """Return the policy that a namespace with these labels enforces."""
    return _policy(labels, ENFORCE)


def _warned(labels: Mapping[str, str]) -> Policy:
    """Return the policy whose violations are warnings. A namespace that names none warns of what it enforces."""
    if _WARN not in labels and labels.get(ENFORCE) in _LEVELS:
        labels = {_WARN: labels[ENFORCE], f"{_WARN}-version": enforced(labels).version, **labels}
    return _policy(labels, _WARN)


def _namespace_labels(namespace: str, view: ClusterView) -> Mapping[str, str]:
    found = view.get(Namespace, "", namespace)
    return found.labels if found else {}


def changes_images(pod: Json, old: Json) -> bool:
    """Return True if an update gives a pod another image. No other update is checked."""
    new_images, old_images = ([c.get("image") for c in containers.all_containers(p["spec"])] for p in (pod, old))
    return new_images != old_images


def enforce(pod: Json, view: ClusterView) -> None:
    """Raise ApiError if the pod violates the policy that its namespace enforces."""
    policy = enforced(_namespace_labels(pod["metadata"].get("namespace", "default"), view))
    if violations := policy.violations(pod, view):
        raise refusals.forbidden("pods", pod["metadata"].get("name", ""), f"violates {policy.describe(violations)}")


def warning(pod: Json, namespace: str, view: ClusterView) -> str | None:
    """Return kube-apiserver's warning about a pod or a template, if it has one."""
    policy = _warned(_namespace_labels(namespace, view))
    violations = policy.violations(pod, view)
    return f"would violate {policy.describe(violations)}" if violations else None


def is_stricter(new: Policy, old: Policy) -> bool:
    """Return True if a pod that `old` admits may violate `new`."""
    if new.level == "privileged":
        return False
    return new.version != old.version or _LEVELS.index(new.level) > _LEVELS.index(old.level)


def _label_errors(namespace: Json) -> refusals.FieldErrors:
    labels, errors = namespace["metadata"].get("labels", {}), refusals.FieldErrors()
    for mode in ("enforce", "audit", "warn"):
        level, version = f"{_LABEL}{mode}", f"{_LABEL}{mode}-version"
        if level in labels and labels[level] not in _LEVELS:
            errors.invalid(f"metadata.labels[{level}]", labels[level], f"must be one of {', '.join(_LEVELS)}")
        if version in labels and not _VERSION.fullmatch(labels[version]):
            errors.invalid(f"metadata.labels[{version}]", labels[version], 'must be "latest" or "v1.x"')
    return errors


def check_labels(namespace: Json, old: Json | None) -> None:
    """Raise ApiError if a namespace is given a level or a version that does not exist."""
    errors = _label_errors(namespace)
    if errors and (old is None or errors != _label_errors(old)):
        raise refusals.invalid(namespace, errors)
