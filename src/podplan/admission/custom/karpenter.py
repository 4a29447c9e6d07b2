"""The rules for a NodePool that depend on Karpenter's release or provider: its label keys, and `consolidateAfter`.

The source is the CustomResourceDefinitions of Karpenter and of its AWS and Azure providers.
"""

from collections.abc import Iterator

from podplan.admission import refusals
from podplan.admission.refusals import FieldErrors, shown
from podplan.model import paths
from podplan.model.documents import DIGEST, Json
from podplan.model.view import ClusterView
from podplan.model.words import close_matches

_PROVIDER_LABELS = {
    "karpenter.k8s.aws": (
        "ec2nodeclass", "nitro-sandbox", "placement-group-id", "placement-group-partition", "capacity-reservation-id",
        "capacity-reservation-interruptible", "capacity-reservation-type", "instance-accelerator-count",
        "instance-accelerator-manufacturer", "instance-accelerator-name", "instance-capability-flex",
        "instance-category", "instance-cpu", "instance-cpu-manufacturer", "instance-cpu-sustained-clock-speed-mhz",
        "instance-ebs-bandwidth", "instance-encryption-in-transit-supported", "instance-family", "instance-generation",
        "instance-gpu-count", "instance-gpu-manufacturer", "instance-gpu-memory", "instance-gpu-name",
        "instance-hypervisor", "instance-local-nvme", "instance-memory", "instance-network-bandwidth", "instance-size",
        "instance-tenancy",
    ),
    "karpenter.azure.com": (
        "aksnodeclass", "placement-scope", "sku-cpu", "sku-encryptionathost-capable", "sku-family", "sku-gpu-count",
        "sku-gpu-manufacturer", "sku-gpu-name", "sku-memory", "sku-name", "sku-networking-accelerated", "sku-series",
        "sku-storage-ephemeralos-maxsize", "sku-storage-premium-capable", "sku-version",
    ),
}  # fmt: skip
"""By domain, the only names that the provider allows."""
_KUBERNETES_DOMAINS = ("kubernetes.io", "k8s.io")
_KUBERNETES_LABELS = (
    "kubernetes.io/arch", "kubernetes.io/os", "topology.kubernetes.io/region", "topology.kubernetes.io/zone",
    "beta.kubernetes.io/arch", "beta.kubernetes.io/instance-type", "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region", "failure-domain.beta.kubernetes.io/zone",
)  # fmt: skip
_OPEN_DOMAINS = ("node.kubernetes.io", "node-restriction.kubernetes.io", "kops.k8s.io")


def _label_keys(pool: Json | None) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each label key that a NodePool has. One from a dump may be malformed."""
    for index, requirement in enumerate(paths.every(pool, ".spec.template.spec.requirements[*]")):
        yield f"spec.template.spec.requirements[{index}].key", paths.text(requirement, ".key")
    if isinstance(labels := paths.at(pool, ".spec.template.metadata.labels"), dict):
        yield from (("spec.template.metadata.labels", key) for key in labels)


def _check_key(key: str, path: str, errors: FieldErrors) -> str | None:
    """Add an error for a key that every release refuses. Return a warning for one that only some may."""
    domain, _, name = key.partition("/")
    restricted = f"label domain {shown(domain)} is restricted"
    if key in ("karpenter.sh/nodepool", "kubernetes.io/hostname"):
        errors.invalid(path, key, f"label {shown(key)} is restricted")
    elif domain.endswith("karpenter.sh") and key != "karpenter.sh/capacity-type":
        errors.invalid(path, key, f'{restricted} (it allows only "karpenter.sh/capacity-type")')
    elif domain in _PROVIDER_LABELS and name not in _PROVIDER_LABELS[domain]:
        if meant := close_matches(name, _PROVIDER_LABELS[domain], cutoff=0.89):
            errors.invalid(path, key, f'{restricted} (did you mean "{domain}/{meant[0]}"?)')
        else:
            return f"Karpenter refuses the label {shown(key)}, unless it is newer than podplan knows: {restricted}"
    elif domain.endswith(_KUBERNETES_DOMAINS) and not domain.endswith(_OPEN_DOMAINS) and key not in _KUBERNETES_LABELS:
        return f"Karpenter before 1.9 refuses the label {shown(key)}: {restricted}"
    return None


def _lacks_consolidate_after(pool: Json | None) -> bool:
    disruption = paths.at(pool, ".spec.disruption")
    return isinstance(disruption, dict) and disruption.get("consolidateAfter") is None


def check(pool: Json, old: Json | None, view: ClusterView) -> None:
    """Raise ApiError, or warn, for what Karpenter refuses in a NodePool and `old` does not have too."""
    errors, accepted = FieldErrors(), {key for _, key in _label_keys(old)}
    keys = [(path, key) for path, key in _label_keys(pool) if key not in accepted and not DIGEST.search(key)]
    warnings = [_check_key(key, path, errors) for path, key in keys]
    if errors:
        raise refusals.invalid(pool, errors)
    if pool["apiVersion"] == "karpenter.sh/v1" and _lacks_consolidate_after(pool) and not _lacks_consolidate_after(old):
        warnings.append("Karpenter 1.0 to 1.14 refuses a NodePool that has spec.disruption without consolidateAfter")
    for warning in filter(None, warnings):
        view.warnings.add(warning, f"NodePool/{pool['metadata'].get('name', '')}")
