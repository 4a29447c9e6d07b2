"""Reads an instance type as `aws ec2 describe-instance-types` prints it. That has sizes, and no prices."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from podplan.model import aws
from podplan.model.base import Labels
from podplan.model.documents import Json
from podplan.model.instance_types import ON_DEMAND, SPOT, InstanceType
from podplan.model.quantities import Amounts

_Positive = Annotated[int, Meta(gt=0, lt=2**31)]

_ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}
_GPU_RESOURCES = {"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu", "habana": "habana.ai/gaudi"}


class _Part(Struct, rename="pascal"):
    pass


class _Cpus(_Part):
    default_v_cpus: _Positive


class _Memory(_Part):
    size_in_mi_b: _Positive


class _Processor(_Part):
    supported_architectures: list[str] = field(default_factory=lambda: ["x86_64"])
    manufacturer: str = ""


class _NetworkCard(_Part):
    network_card_index: int = 0
    maximum_network_interfaces: int = 0


class _Network(_Part):
    maximum_network_interfaces: int = 0
    ipv4_addresses_per_interface: int = 0
    default_network_card_index: int = 0
    network_cards: list[_NetworkCard] = []

    def max_pods(self) -> int | None:
        """Return the pods that have an address. The VPC CNI uses only the default network card."""
        by_card = {card.network_card_index: card.maximum_network_interfaces for card in self.network_cards}
        interfaces = by_card.get(self.default_network_card_index) or self.maximum_network_interfaces
        if min(interfaces, self.ipv4_addresses_per_interface) <= 0:
            return None
        return interfaces * (self.ipv4_addresses_per_interface - 1) + 2


class _Device(_Part):
    name: str = ""
    manufacturer: str = "AWS"
    count: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    memory_info: _Memory | None = None


class _Gpus(_Part):
    gpus: list[_Device] = []


class _NeuronDevices(_Part):
    neuron_devices: list[_Device] = []


class _Storage(_Part):
    total_size_in_g_b: int = 0
    nvme_support: str = "unsupported"


class _Entry(_Part):
    instance_type: str
    v_cpu_info: _Cpus
    memory_info: _Memory
    processor_info: _Processor = field(default_factory=_Processor)
    network_info: _Network = field(default_factory=_Network)
    gpu_info: _Gpus = field(default_factory=_Gpus)
    neuron_info: _NeuronDevices = field(default_factory=_NeuronDevices)
    instance_storage_info: _Storage = field(default_factory=_Storage)
    hypervisor: str = ""
    supported_usage_classes: list[str] = field(default_factory=lambda: [ON_DEMAND, SPOT])


def _labels(entry: _Entry) -> Labels:
    """Return the labels of Karpenter's AWS provider that do not follow from the type's name and size."""
    values: dict[str, object] = {"cpu-manufacturer": entry.processor_info.manufacturer, "hypervisor": entry.hypervisor}
    if entry.instance_storage_info.nvme_support != "unsupported":
        values["local-nvme"] = entry.instance_storage_info.total_size_in_g_b
    for kind, devices in (("gpu", entry.gpu_info.gpus), ("accelerator", entry.neuron_info.neuron_devices)):
        if len(devices) == 1:
            (device,) = devices
            values[f"{kind}-name"] = device.name
            values[f"{kind}-manufacturer"] = device.manufacturer
            values[f"{kind}-count"] = device.count
            if kind == "gpu" and device.memory_info:
                values["gpu-memory"] = device.memory_info.size_in_mi_b
    texts = {key: str(value).lower().replace(" ", "-") for key, value in values.items() if value}
    return {f"{aws.LABEL_PREFIX}instance-{key}": text for key, text in texts.items()}


def _devices(entry: _Entry) -> Amounts:
    named = [(_GPU_RESOURCES.get(gpu.manufacturer.lower()), gpu.count) for gpu in entry.gpu_info.gpus]
    named += [("aws.amazon.com/neuron", device.count) for device in entry.neuron_info.neuron_devices]
    return {resource: count for resource, count in named if resource and count}


def parse(document: Json) -> InstanceType | None:
    """Convert one item of `InstanceTypes`, or return None for a Mac, which is no node. Raises ValidationError."""
    entry = msgspec.convert(document, _Entry)
    known = [_ARCHITECTURES[name] for name in entry.processor_info.supported_architectures if name in _ARCHITECTURES]
    if not known:
        return None
    return aws.instance_type(
        entry.instance_type,
        entry.v_cpu_info.default_v_cpus,
        entry.memory_info.size_in_mi_b,
        architecture=known[0],
        max_pods=entry.network_info.max_pods(),
        devices=_devices(entry),
        labels=_labels(entry),
        offerings=tuple(each for each in aws.UNPRICED if each.capacity_type in entry.supported_usage_classes),
    )
