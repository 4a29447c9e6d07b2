"""The Spark operator: a driver pod, which starts its executors once it runs and takes them along when it is lost.

The source is spark-operator's api/v1beta2/defaults.go, and internal/scheduler/yunikorn/resourceusage, which works out
the requests that Spark gives its pods.
"""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from podplan.cluster.store import Store
from podplan.controllers.workloads.operators import pod_templates
from podplan.controllers.workloads.operators.adapter import (
    Adapter,
    ContainerJson,
    CustomResource,
    Dependency,
    PlacementFields,
    PodSet,
    PodTemplateJson,
    QuantityText,
    Replicas,
)
from podplan.model.base import Count, Labels, Part
from podplan.model.documents import Json

_Role = Literal["driver", "executor"]
_Size = Annotated[str, Meta(pattern=r"^(?i:\d{1,18}[kmgtp]?b?)$")]
_Fraction = Annotated[str, Meta(pattern=r"^\d{0,9}\.?\d{1,18}$")]
_Number = Annotated[str, Meta(pattern=r"^\d{1,9}$")]

_MIB_PER_UNIT = {"b": 2**-20, "k": 2**-10, "": 1, "m": 1, "g": 2**10, "t": 2**20, "p": 2**30}
_MIN_OVERHEAD_MIB = 384
_LOCAL_DIR = "spark-local-dir-"
_SETTINGS = {
    "driver_cores": "spark.driver.cores",
    "driver_core_request": "spark.kubernetes.driver.request.cores",
    "driver_memory": "spark.driver.memory",
    "driver_overhead": "spark.driver.memoryOverhead",
    "executor_cores": "spark.executor.cores",
    "executor_core_request": "spark.kubernetes.executor.request.cores",
    "executor_memory": "spark.executor.memory",
    "executor_overhead": "spark.executor.memoryOverhead",
    "overhead_factor": "spark.kubernetes.memoryOverheadFactor",
    "instances": "spark.executor.instances",
    "pyspark_memory": "spark.executor.pyspark.memory",
    "off_heap_enabled": "spark.memory.offHeap.enabled",
    "off_heap_size": "spark.memory.offHeap.size",
}


class _SparkConf(msgspec.Struct, frozen=True, rename=_SETTINGS):
    """The settings that size the pods. The fields of the resource override them."""

    driver_cores: _Number = "1"
    driver_core_request: QuantityText = ""
    driver_memory: _Size = "1g"
    driver_overhead: _Size | None = None
    executor_cores: _Number = "1"
    executor_core_request: QuantityText = ""
    executor_memory: _Size = "1g"
    executor_overhead: _Size | None = None
    overhead_factor: _Fraction | None = None
    instances: _Number | None = None
    pyspark_memory: _Size = "0"
    off_heap_enabled: str = "false"
    off_heap_size: _Size = "0"


class _Gpu(Part, frozen=True):
    name: str = ""
    quantity: Count = 0


class _SparkPodSpec(PlacementFields, frozen=True):
    instances: Replicas | None = None
    pod_name: str = ""
    image: str = ""
    cores: Count = 0
    core_request: QuantityText = ""
    core_limit: QuantityText = ""
    memory: _Size | None = None
    memory_overhead: _Size | None = None
    gpu: _Gpu = _Gpu()
    labels: Labels = {}
    sidecars: tuple[ContainerJson, ...] = ()
    init_containers: tuple[ContainerJson, ...] = ()
    template: PodTemplateJson = {}


class _DynamicAllocation(Part, frozen=True):
    enabled: bool = False
    initial_executors: Replicas = 0
    min_executors: Replicas = 0


class _RestartPolicy(Part, frozen=True):
    type: str = "Never"
    on_failure_retries: Count = 0


class _SparkVolume(Part, frozen=True):
    name: str = ""


class _ApplicationSpec(Part, frozen=True):
    type: str = ""
    image: str = ""
    suspend: bool = False
    node_selector: Labels = {}
    memory_overhead_factor: _Fraction | None = None
    volumes: tuple[_SparkVolume, ...] = ()
    spark_conf: _SparkConf = _SparkConf()
    driver: _SparkPodSpec = _SparkPodSpec()
    executor: _SparkPodSpec = _SparkPodSpec()
    dynamic_allocation: _DynamicAllocation = _DynamicAllocation()
    restart_policy: _RestartPolicy = _RestartPolicy()


class _State(Part, frozen=True):
    state: str = ""


class _ApplicationStatus(Part, frozen=True):
    application_state: _State = _State()


class SparkApplication(CustomResource, frozen=True):
    spec: _ApplicationSpec = _ApplicationSpec()
    status: _ApplicationStatus = _ApplicationStatus()


def _mebibytes(size: str) -> int:
    """Read a size as the JVM writes it, such as `512m` or `2g`. With no unit, it is in MiB."""
    digits, unit = re.split(r"(?<=\d)(?!\d)", size.lower())
    return int(int(digits) * _MIB_PER_UNIT[unit[:1]])


def _memory(spec: _ApplicationSpec, role: _Role) -> str:
    """Return a pod's memory: the heap, its overhead, and what an executor has outside the JVM."""
    pod, conf = getattr(spec, role), spec.spark_conf
    total = _mebibytes(pod.memory or getattr(conf, f"{role}_memory"))
    if overhead := pod.memory_overhead or getattr(conf, f"{role}_overhead"):
        total += _mebibytes(overhead)
    else:
        default_factor = 0.1 if spec.type in ("Java", "Scala") else 0.4
        factor = float(spec.memory_overhead_factor or conf.overhead_factor or default_factor)
        total += max(int(total * factor), _MIN_OVERHEAD_MIB)
    if role == "executor" and spec.type == "Python":
        total += _mebibytes(conf.pyspark_memory)
    if role == "executor" and conf.off_heap_enabled == "true":
        total += _mebibytes(conf.off_heap_size)
    return f"{total}Mi"


def _template(application: SparkApplication, role: _Role) -> Json:
    spec, conf, memory = application.spec, application.spec.spark_conf, _memory(application.spec, role)
    pod: _SparkPodSpec = getattr(spec, role)
    cpu = pod.core_request or getattr(conf, f"{role}_core_request") or str(pod.cores or getattr(conf, f"{role}_cores"))
    limits = {"memory": memory}
    if pod.core_limit:
        limits["cpu"] = pod.core_limit
    if pod.gpu.name and pod.gpu.quantity:
        limits[pod.gpu.name] = str(pod.gpu.quantity)
    labels = pod.labels | {"spark-role": role, "sparkoperator.k8s.io/app-name": application.name}
    fields = {"nodeSelector": spec.node_selector | pod.node_selector, "initContainers": pod.init_containers}
    template = pod_templates.template_of(labels, pod.pod_fields() | fields | {"restartPolicy": "Never"}, pod.template)
    if not any(volume.name.startswith(_LOCAL_DIR) for volume in spec.volumes):
        pod_templates.add_empty_dir(template, f"{_LOCAL_DIR}1")
    # Spark takes the first container of a user's template as its own.
    first, *others = template["spec"].get("containers") or [{}]
    resources = first.get("resources", {})
    requests = resources.get("requests", {}) | {"cpu": cpu, "memory": memory}
    resources = resources | {"requests": requests, "limits": resources.get("limits", {}) | limits}
    main = pod_templates.container(f"spark-kubernetes-{role}", resources, pod.image or spec.image)
    return pod_templates.template_of({}, {"containers": [first | main, *others, *pod.sidecars]}, template)


def _executors(spec: _ApplicationSpec) -> int:
    """Return the number of executors that the application starts with."""
    instances, dynamic = spec.executor.instances, spec.dynamic_allocation
    if instances is None and spec.spark_conf.instances:
        instances = int(spec.spark_conf.instances)
    if dynamic.enabled:
        return max(instances or 0, dynamic.initial_executors, dynamic.min_executors)
    return 1 if instances is None else instances


def _pod_sets(application: SparkApplication, store: Store) -> list[PodSet]:
    spec = application.spec
    if spec.suspend or application.status.application_state.state in ("COMPLETED", "FAILED"):
        return []
    retries = {"Always": None, "OnFailure": spec.restart_policy.on_failure_retries}.get(spec.restart_policy.type, 0)
    driver = PodSet(
        f"{application.name}-driver",
        _template(application, "driver"),
        1,
        selector={"spark-role": "driver"},
        pod_names=[spec.driver.pod_name or f"{application.name}-driver"],
        update="Recreate",
        max_replacements=retries,
    )
    executors = PodSet(
        f"{application.name}-exec",
        _template(application, "executor"),
        _executors(spec),
        after=[Dependency(driver.name)],
        selector={"spark-role": "executor"},
        update="Recreate",
        replaces_terminating=True,
    )
    return [driver, executors]


ADAPTERS = {"SparkApplication": Adapter(SparkApplication, _pod_sets, restarts_groups=True, is_batch=True)}
