"""EC2 instance types as Karpenter's AWS provider sees them: their labels, allocatable resources and usual sizes."""

import math
import re
from typing import NamedTuple

from podplan.model.base import Labels
from podplan.model.instance_types import INSTANCE_TYPE, ON_DEMAND, SPOT, InstanceType, Offering
from podplan.model.nodes import ARCH, OS
from podplan.model.quantities import Amounts

LABEL_PREFIX = "karpenter.k8s.aws/"
UNPRICED = (Offering(capacity_type=ON_DEMAND), Offering(capacity_type=SPOT))
"""The offerings of a type whose prices are not known."""

_MIB, _GIB = 2**20, 2**30
_NAME = re.compile(r"(?P<family>(?P<category>[a-z]+)(?:-[0-9]+tb)?(?P<generation>[0-9]+)[a-z0-9-]*)\.(?P<size>[\w-]+)")
_SIZE = re.compile(r"medium|large|(?P<multiple>[1-9][0-9]?)?xlarge")
_REGULAR_FAMILY = re.compile(r"(?!c5n$)[cmr][5-9](?P<processor>[agi]?)[a-z]*(-flex)?")
"""The families whose memory is a fixed multiple of their cpus."""
_GIB_PER_CPU = {"c": 2, "m": 4, "r": 8}
_MANUFACTURERS = {"a": "amd", "g": "aws", "i": "intel", "": "intel"}
_PODS_UP_TO_CPUS = ((1, 8), (2, 29), (8, 58), (48, 234))
_MOST_PODS = 737
_RESERVED_CPU = ((0, 1000, 0.06), (1000, 2000, 0.01), (2000, 4000, 0.005), (4000, math.inf, 0.0025))
"""The share of each range of millicores that the kubelet reserves."""
_HYPERVISOR_SHARE = 0.075
_ROOT_VOLUME = 20 * _GIB

_TO_16X = ("large", "xlarge", "2xlarge", "4xlarge", "8xlarge", "12xlarge", "16xlarge")
_SIZES_BY_SERIES = {
    "5": (*_TO_16X, "24xlarge"),
    "5a": (*_TO_16X, "24xlarge"),
    "6i": (*_TO_16X, "24xlarge", "32xlarge"),
    "6a": (*_TO_16X, "24xlarge", "32xlarge", "48xlarge"),
    "6g": ("medium", *_TO_16X),
    "7i": (*_TO_16X, "24xlarge", "48xlarge"),
    "7a": ("medium", *_TO_16X, "24xlarge", "32xlarge", "48xlarge"),
    "7g": ("medium", *_TO_16X),
    "8g": ("medium", *_TO_16X, "24xlarge", "48xlarge"),
}
_C5_SIZES = ("large", "xlarge", "2xlarge", "4xlarge", "9xlarge", "12xlarge", "18xlarge", "24xlarge")

_NVME_GB_PER_CPU = 59
"""That of the sixth and later generations. The fifth has somewhat less."""
_BURSTABLE_FAMILIES = {"t3": "amd64", "t3a": "amd64", "t4g": "arm64"}
_BURSTABLE_SIZES = {"medium": (2, 4, 17), "large": (2, 8, 35), "xlarge": (4, 16, 58), "2xlarge": (8, 32, 58)}
"""The cpus, GiB and pods of each."""


class _GpuFamily(NamedTuple):
    gpu: str
    gpu_mib: int
    mib_per_cpu: int
    gpus_by_size: dict[str, int]


_G4_GPUS = {"xlarge": 1, "2xlarge": 1, "4xlarge": 1, "8xlarge": 1, "12xlarge": 4, "16xlarge": 1}
_G5_GPUS = _G4_GPUS | {"24xlarge": 4, "48xlarge": 8}
_NO_GPUS = _GpuFamily("", 0, 0, {})
_GPU_FAMILIES = {
    "g4dn": _GpuFamily("t4", 16384, 4096, _G4_GPUS),
    "g5": _GpuFamily("a10g", 22888, 4096, _G5_GPUS),
    "g6": _GpuFamily("l4", 22888, 4096, _G5_GPUS),
    "g6e": _GpuFamily("l40s", 45776, 8192, _G5_GPUS),
    "p4d": _GpuFamily("a100", 40960, 12288, {"24xlarge": 8}),
    "p5": _GpuFamily("h100", 81920, 10922, {"48xlarge": 8}),
}

COMMON_FAMILIES = (
    *(category + series for series in _SIZES_BY_SERIES for category in _GIB_PER_CPU),
    *(f"{category}6id" for category in _GIB_PER_CPU),
    *_BURSTABLE_FAMILIES,
    *_GPU_FAMILIES,
)
"""The general purpose, compute optimized, memory optimized, burstable and GPU families that most regions have."""


def is_instance_type(name: str) -> bool:
    """Return True if the name has the form of an EC2 instance type's, such as `m5.large`."""
    return _NAME.fullmatch(name) is not None


def labels_from_name(name: str) -> Labels:
    """Return the category, generation, family and size that are cut from an EC2 type's name."""
    parts = _NAME.fullmatch(name)
    return {f"{LABEL_PREFIX}instance-{part}": value for part, value in parts.groupdict().items()} if parts else {}


def usual_max_pods(cpus: int) -> int:
    """Return the pods that the network interfaces of most types of this size have addresses for."""
    return next((pods for most, pods in _PODS_UP_TO_CPUS if cpus <= most), _MOST_PODS)


def allocatable(capacity: Amounts) -> Amounts:
    """Return a node's capacity less what the kubelet reserves by default, and less its eviction thresholds."""
    cpu, storage = capacity["cpu"], capacity["ephemeral-storage"]
    reserved_cpu = sum(int((min(cpu, end) - start) * share) for start, end, share in _RESERVED_CPU if cpu > start)
    return capacity | {
        "cpu": cpu - reserved_cpu,
        "memory": max(0, capacity["memory"] - (255 + 11 * capacity["pods"] + 100) * _MIB),
        "ephemeral-storage": max(0, storage - math.ceil(storage / 10) - _GIB),
    }


def instance_type(
    name: str,
    cpus: int,
    memory_mib: int,
    *,
    architecture: str = "amd64",
    max_pods: int | None = None,
    devices: Amounts | None = None,
    labels: Labels | None = None,
    offerings: tuple[Offering, ...] = UNPRICED,
) -> InstanceType:
    """Return an instance type from its advertised size. `labels` are those that do not follow from name and size."""
    known = {
        INSTANCE_TYPE: name,
        ARCH: architecture,
        OS: "linux",
        f"{LABEL_PREFIX}instance-cpu": str(cpus),
        f"{LABEL_PREFIX}instance-memory": str(memory_mib),
    }
    known |= labels_from_name(name)
    # Graviton's firmware keeps 64 MiB.
    visible_mib = memory_mib - 64 if architecture == "arm64" else memory_mib
    capacity = {
        "cpu": cpus * 1000,
        "memory": (visible_mib - math.ceil(visible_mib * _HYPERVISOR_SHARE)) * _MIB,
        "ephemeral-storage": _ROOT_VOLUME,
        "pods": max_pods or usual_max_pods(cpus),
    } | (devices or {})
    return InstanceType(name, known | (labels or {}), capacity, allocatable(capacity), offerings)


def _gpu_type(name: str, family: _GpuFamily) -> InstanceType:
    size = name.partition(".")[2]
    cpus, gpus = 4 * int(size.removesuffix("xlarge") or 1), family.gpus_by_size[size]
    of_gpu = {"name": family.gpu, "manufacturer": "nvidia", "count": str(gpus), "memory": str(family.gpu_mib)}
    labels = {f"{LABEL_PREFIX}instance-gpu-{key}": value for key, value in of_gpu.items()}
    return instance_type(name, cpus, cpus * family.mib_per_cpu, devices={"nvidia.com/gpu": gpus}, labels=labels)


def from_name(name: str) -> InstanceType | None:
    """Return the type that a name such as `m6i.2xlarge` stands for, or None if the name does not give its size."""
    family_name, _, size_name = name.partition(".")
    if size_name in _GPU_FAMILIES.get(family_name, _NO_GPUS).gpus_by_size:
        return _gpu_type(name, _GPU_FAMILIES[family_name])
    if family_name in _BURSTABLE_FAMILIES and size_name in _BURSTABLE_SIZES:
        cpus, gib, pods = _BURSTABLE_SIZES[size_name]
        return instance_type(name, cpus, gib * 1024, architecture=_BURSTABLE_FAMILIES[family_name], max_pods=pods)
    family, size = _REGULAR_FAMILY.fullmatch(family_name), _SIZE.fullmatch(size_name)
    if not family or not size:
        return None
    cpus = {"medium": 1, "large": 2}.get(size_name) or 4 * int(size["multiple"] or 1)
    labels = {
        f"{LABEL_PREFIX}instance-cpu-manufacturer": _MANUFACTURERS[family["processor"]],
        f"{LABEL_PREFIX}instance-hypervisor": "nitro",
    }
    if "d" in family_name[2:]:
        labels[f"{LABEL_PREFIX}instance-local-nvme"] = str(cpus * _NVME_GB_PER_CPU)
    architecture = "arm64" if family["processor"] == "g" else "amd64"
    return instance_type(name, cpus, cpus * _GIB_PER_CPU[name[0]] * 1024, architecture=architecture, labels=labels)


def names_in(family: str) -> list[str]:
    """Return the names of a family's types, or none if names do not give their sizes."""
    if family in _GPU_FAMILIES:
        return [f"{family}.{size}" for size in _GPU_FAMILIES[family].gpus_by_size]
    if family in _BURSTABLE_FAMILIES:
        return [f"{family}.{size}" for size in _BURSTABLE_SIZES]
    if not _REGULAR_FAMILY.fullmatch(family):
        return []
    if family in ("c5", "c5d"):
        return [f"{family}.{size}" for size in _C5_SIZES]
    # A variant with local disks or a faster network, such as m6id, has the sizes of its series.
    sizes = _SIZES_BY_SERIES.get(family[1:3]) or _SIZES_BY_SERIES.get(family[1], _TO_16X)
    return [f"{family}.{size}" for size in sizes]
