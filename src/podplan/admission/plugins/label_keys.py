"""Turns `matchLabelKeys` and `mismatchLabelKeys` into requirements of their label selector when a pod is created."""

from collections.abc import Iterator

from podplan.model.documents import Json
from podplan.model.podspec import PREFERRED, REQUIRED
from podplan.model.versions import Behaviours


def merge(pod: Json, behaviours: Behaviours, *, allow_duplicates: bool) -> None:
    """Add the pod's values for those keys to the selectors of its affinity terms and spread constraints.

    With `allow_duplicates`, add a requirement that the selector already has. kube-apiserver does, and then rejects the
    pod.
    """
    spec = pod["spec"]
    terms = list(_affinity_terms(spec["affinity"])) if "affinity" in spec else []
    if "topologySpreadConstraints" in spec and behaviours.spread_label_keys_merged_at_admission:
        terms += spec["topologySpreadConstraints"]
    for term in terms:
        if ("matchLabelKeys" in term or "mismatchLabelKeys" in term) and "labelSelector" in term:
            _merge_into(term, pod["metadata"].get("labels", {}), allow_duplicates=allow_duplicates)


def _affinity_terms(affinity: Json) -> Iterator[Json]:
    for kind in ("podAffinity", "podAntiAffinity"):
        if rules := affinity.get(kind):
            yield from rules.get(REQUIRED, ())
            yield from (preference["podAffinityTerm"] for preference in rules.get(PREFERRED, ()))


def _merge_into(term: Json, labels: dict[str, str], *, allow_duplicates: bool) -> None:
    selector = term["labelSelector"]
    for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        for key in term.get(field, ()):
            requirement = {"key": key, "operator": operator, "values": [labels.get(key)]}
            if key in labels and (allow_duplicates or requirement not in selector.get("matchExpressions", ())):
                selector.setdefault("matchExpressions", []).append(requirement)
