"""Finds the rarely used fields of a pod spec whose validation podplan does not model, so that it can warn of them."""

from collections.abc import Iterator

from podplan.model.documents import Json, without_nulls

_CHECKED_VOLUME_FIELDS = frozenset({
    "name", "emptyDir", "hostPath", "configMap", "secret", "downwardAPI", "projected", "persistentVolumeClaim",
    "ephemeral", "csi", "nfs",
})  # fmt: skip
_UNCHECKED_PROJECTIONS = frozenset({"clusterTrustBundle", "podCertificate"})
_POD_SPEC_PATHS = {"Pod": ("spec",), "CronJob": ("spec", "jobTemplate", "spec", "template", "spec")}


def unchecked_fields(document: Json) -> Iterator[str]:
    """Yield the name of each field in which kube-apiserver may find an error, for an admitted pod or workload."""
    spec = without_nulls(document)
    for name in _POD_SPEC_PATHS.get(document["kind"], ("spec", "template", "spec")):
        spec = spec.get(name, {})
    if "hostnameOverride" in spec:
        yield "hostnameOverride"
    for volume in spec.get("volumes", ()):
        yield from sorted(volume.keys() - _CHECKED_VOLUME_FIELDS)
        for projection in volume.get("projected", {}).get("sources") or ():
            yield from sorted(projection.keys() & _UNCHECKED_PROJECTIONS)
    for holder in (spec, *spec.get("initContainers", ()), *spec.get("containers", ())):
        context = holder.get("securityContext", {})
        if "windowsOptions" in context:
            yield "windowsOptions"
        if context.get("procMount") == "Unmasked":
            yield "procMount"
        if "restartPolicyRules" in holder:
            yield "restartPolicyRules"
