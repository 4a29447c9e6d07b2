"""The files of `--instance-types`."""

import json

import pytest

from podplan.model.errors import InputError
from podplan.model.instance_types import Offering
from podplan.model.warnings import Warnings
from podplan.readers.instance_types import read_instance_types
from podplan.readers.sources import Text
from podplan.sandbox import saving
from podplan.simulator.load.loader import Settings, open_cluster

GIB, MIB = 2**30, 2**20
HEADER = "name,cpu,memory,price\n"


def read(*texts, warnings=None):
    sources = [Text(text if isinstance(text, str) else json.dumps(text, indent=1), "types") for text in texts]
    return {found.name: found for found in read_instance_types(sources, warnings or Warnings())}


def kwok(**fields):
    requirements = [
        {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot"]},
        {"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["a", "b"]},
    ]
    offerings = [{"Price": 0.5, "Available": False, "Requirements": requirements}]
    return {"name": "m-4", "resources": {"cpu": "4", "memory": "16Gi"}, "offerings": offerings} | fields


G5 = {
    "InstanceType": "g5.xlarge",
    "SupportedUsageClasses": ["on-demand"],
    "ProcessorInfo": {"SupportedArchitectures": ["x86_64"], "Manufacturer": "AMD"},
    "VCpuInfo": {"DefaultVCpus": 4},
    "MemoryInfo": {"SizeInMiB": 16384},
    "InstanceStorageInfo": {"TotalSizeInGB": 250, "NvmeSupport": "required"},
    "NetworkInfo": {"MaximumNetworkInterfaces": 4, "Ipv4AddressesPerInterface": 15},
    "GpuInfo": {"Gpus": [{"Name": "A10G", "Manufacturer": "NVIDIA", "Count": 1, "MemoryInfo": {"SizeInMiB": 24576}}]},
}


def test_a_kwok_type_has_the_providers_overhead_labels_and_offerings():
    found = read([kwok()])["m-4"]
    assert found.allocatable == {"cpu": 3900, "memory": 16 * GIB - 10 * MIB, "pods": 110}
    labels = [found.labels[f"karpenter.kwok.sh/instance-{key}"] for key in ("family", "cpu", "size", "memory")]
    assert labels == ["m", "4", "4", "16Gi"]
    assert found.offerings == (Offering("a", "spot", 0.5), Offering("b", "spot", 0.5))
    older = kwok(offerings=[{"capacityType": "spot", "zone": "a", "price": 2}])
    assert read([older])["m-4"].offerings == (Offering("a", "spot", 2),)


def test_ec2s_description_gives_pods_devices_and_labels():
    mac = G5 | {"InstanceType": "mac1.metal", "ProcessorInfo": {"SupportedArchitectures": ["x86_64_mac"]}}
    warnings = Warnings()
    (found,) = read({"InstanceTypes": [G5, mac], "NextToken": "x"}, warnings=warnings).values()
    assert [found.allocatable[name] for name in ("cpu", "pods", "nvidia.com/gpu")] == [3920, 58, 1]
    labels = [found.labels[f"karpenter.k8s.aws/instance-{key}"] for key in ("gpu-name", "gpu-memory", "local-nvme")]
    assert labels == ["a10g", "24576", "250"]
    assert found.offerings == (Offering("", "on-demand", None),)
    assert "NextToken" in warnings.grouped()[0].message


def test_a_later_file_gives_prices_to_the_sizes_of_an_earlier_one():
    found = read([G5], HEADER + "g5.xlarge,4,16,1.006")["g5.xlarge"]
    assert (found.allocatable["nvidia.com/gpu"], found.price("any", "on-demand")) == (1, 1.006)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "box,4,16,0.192",
        HEADER + "box,4,16,0.192\nTotal,4,16,0.192",
        "\ufeffPrices of March\r\n\r\n" + HEADER + "\r\n,,,\r\nbox, 4 , 16Gi ,.192\r\nSource: our contract\r\n",
        "sep=;\nMachine type;Virtual CPUs;RAM (GB);Price (EUR);\nbox;4;16,0;0,192 €;",
        'name,cpu,memory,price\nbox,4,"16,384 MiB","$0.192/hr"',
        "instance_type\tvcpu\tmemory_mib\tprice_per_hour\nbox\t4\t16384\t1.92E-01",
        "Instance name,On-Demand hourly rate,vCPU,Memory,Storage\nbox,$0.192,4,16 GiB,EBS Only",
        "name,cpu,memory,Monthly cost\nbox,4,16,140.16",
        "name,cpu,memory,Monthly cost,Hourly cost,Price per vCPU\nbox,4,16,1,0.192,2",
        "| name | cpu | memory | price |\n| --- | --- | --- | --- |\n| box | 4 | 16 | USD 0.192 |",
        "Name,API Name,Instance Memory,vCPUs,On Demand,Linux Reserved cost,Windows On Demand cost\n"
        "A Box,box,16.0 GiB,4 vCPUs for a 4h 48m burst,$0.192 hourly,$0.1 hourly,$0.3 hourly",
    ],
)
def test_a_price_list_is_read_however_it_was_saved(text):
    (found,) = read(text).values()
    assert (found.capacity["cpu"], found.capacity["memory"]) == (4000, 16 * GIB)
    assert found.offerings == (Offering("", "on-demand", 0.192),)


def test_the_other_numbers_of_a_list_say_what_a_mark_stands_for():
    found = read("name;cpu;memory;price\nsmall;2;8;0,096\nbig;128;1.024;13,338")["big"]
    assert (found.capacity["memory"], found.price("", "on-demand")) == (1024 * GIB, 13.338)


def test_an_ec2_name_brings_awss_overhead_and_architecture():
    found = read("name,cpu,memory,price,spot price,zone\nm6g.large,2,8,0.077,0.03,a\nm6g.large,2,8,0.08,N/A,b")
    assert (found["m6g.large"].allocatable["cpu"], found["m6g.large"].labels["kubernetes.io/arch"]) == (1930, "arm64")
    assert found["m6g.large"].offerings == (("a", "on-demand", 0.077), ("a", "spot", 0.03), ("b", "on-demand", 0.08))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("name,cpu,price\nbox,4,1", 1, "no column is called memory"),
        ("name,cpu,memory,price,cost\nbox,4,16,1,2", 1, "'price' and 'cost' could both be the price"),
        ("name;cpu;memory;price\nbox;4;16;1.536", 2, "could be 1.536 or 1536"),
        (HEADER + "box,4,16,0,192", 2, "has 5 cells and the header has 4"),
        (HEADER + "box,four,16,1", 2, "its cpu is 'four'"),
        (HEADER + "box,4,16,-1", 2, "its price is '-1'"),
        (HEADER + "box,4,16,1.2.3", 2, "its price is '1.2.3'"),
        (HEADER + "box,4,16384,1", 2, "write the unit"),
        (HEADER + "box,4,,1", 2, "it has no memory"),
        (HEADER + "a,4,16,$1\nb,4,16,€1", 3, "in EUR, and another in USD"),
        (HEADER + "box,4,16,1\nbox,4,16,2", 3, "another price"),
        (HEADER + "A Box,4,16,1", 2, "not the name of an instance type"),
        (HEADER, None, "lists no instance type"),
        ([kwok(resources={"cpu": "4"})], 2, "its memory is missing"),
        ([kwok(offerings=[{"price": -1}])], 10, "offerings[0].price"),
        ([G5 | {"VCpuInfo": {}}], 13, "DefaultVCpus"),
        ("apiVersion: v1\nkind: Node\n", 1, "this is not an instance type"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(text, line, cause):
    with pytest.raises(InputError) as raised:
        read(text)
    assert (raised.value.origin, cause in raised.value.cause) == (("types", line), True), raised.value


def test_a_saved_sandbox_keeps_the_types():
    plane = open_cluster([], Settings(instance_types=[Text(HEADER + "box,4,16,0.192")]))
    saved = b"".join(saving.lines_of(plane)).decode()
    (stored,) = json.loads(saved)["items"][0]["sandbox"]["instanceTypes"]
    assert stored.keys() == {"name", "labels", "capacity", "allocatable", "offerings"}  # a stored format
    assert stored["offerings"] == [["", "on-demand", 0.192]]
    (found,) = open_cluster([Text(saved)], Settings()).assumptions.instance_types
    assert (found.allocatable["cpu"], found.price("a", "on-demand")) == (3900, 0.192)
