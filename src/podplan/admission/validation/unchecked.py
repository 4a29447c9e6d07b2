"""Finds the rarely used fields of a pod spec whose validation podplan does not model, so that it can warn of them."""

from collections.abc import Iterator

from podplan.admission.containers import all_containers
from podplan.model.documents import Json, pod_spec_in, without_nulls

_CHECKED_VOLUME_FIELDS = frozenset({
    "name", "emptyDir", "hostPath", "configMap", "secret", "downwardAPI", "projected", "persistentVolumeClaim",
    "ephemeral", "csi", "nfs",
})  # fmt: skip
_UNCHECKED_PROJECTIONS = frozenset({"clusterTrustBundle", "podCertificate"})


def unchecked_fields(document: Json) -> Iterator[str]:
    """Yield the name of each field in which kube-apiserver may find an error, for an admitted pod or workload."""
    spec = without_nulls(pod_spec_in(document))
    if "hostnameOverride" in spec:
        yield "hostnameOverride"
    for volume in spec.get("volumes", ()):
        yield from sorted(volume.keys() - _CHECKED_VOLUME_FIELDS)
        for projection in volume.get("projected", {}).get("sources") or ():
            yield from sorted(projection.keys() & _UNCHECKED_PROJECTIONS)
    for holder in (spec, *all_containers(spec)):
        context = holder.get("securityContext", {})
        if "windowsOptions" in context:
            yield "windowsOptions"
        if context.get("procMount") == "Unmasked":
            yield "procMount"
        if "restartPolicyRules" in holder:
            yield "restartPolicyRules"
