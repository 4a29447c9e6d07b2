"""Builders of the objects that tests need. A name may be written `namespace/name`."""

ZONE = "topology.kubernetes.io/zone"
HOSTNAME = "kubernetes.io/hostname"


def manifest(api_version, kind, name, metadata=None, **fields):
    namespace, _, name = name.rpartition("/")
    names = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": names | (metadata or {}), **fields}


def listing(*objects):
    return {"apiVersion": "v1", "kind": "List", "items": list(objects)}


def stored(obj, version="1"):
    """Return the object as a server would send it: with a UID, a resource version and, for a pod, a namespace."""
    metadata = obj["metadata"] | {"uid": f"uid-{obj['metadata']['name']}", "resourceVersion": version}
    if obj["kind"] == "Pod":
        metadata.setdefault("namespace", "default")
    return obj | {"metadata": metadata}


def _app_label(name):
    return {"app": name.rpartition("/")[2]}


# Nodes


def node(name, cpu="4", memory="8Gi", labels=None, taints=(), **resources):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOSTNAME: name} | (labels or {})},
        "spec": {"taints": list(taints)},
        "status": {"allocatable": {"cpu": cpu, "memory": memory, "pods": "110"} | resources},
    }


def nodes(count, **fields):
    """Return the nodes n0, n1 and so on, in no zone."""
    return [node(f"n{number}", **fields) for number in range(count)]


def zoned(zones, each=1, **fields):
    """Return the nodes a0, a1, b0 and so on, for the zones "ab"."""
    return [node(f"{zone}{n}", labels={ZONE: zone}, **fields) for zone in zones for n in range(each)]


def named_nodes(names, cpu="4"):
    """Return a node for each word of `names`, in the zone that its first letter names."""
    return [node(name, cpu, labels={ZONE: name[0]}) for name in names.split()]


# Pods and workloads


def pod_spec(cpu="100m", image="app:1", port=None, on=None, claim=None, **fields):
    """Return a spec with one container. `port` is a host port, `on` a node to select, and `claim` a claim to mount."""
    container = {"name": "app", "image": image}
    if cpu is not None:
        container["resources"] = {"requests": {"cpu": cpu}}
    if port:
        container["ports"] = [{"containerPort": port, "hostPort": port}]
    if on:
        fields["nodeSelector"] = {HOSTNAME: on}
    if claim:
        fields["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
    return {"containers": [container]} | fields


def pod(name, labels=None, metadata=None, **spec):
    return manifest("v1", "Pod", name, {"labels": labels or {}} | (metadata or {}), spec=pod_spec(**spec))


def _template(labels, spec):
    return {"metadata": {"labels": labels}, "spec": pod_spec(**spec or {})}


def workload(name, replicas=1, kind="Deployment", settings=None, **spec):
    """Return a workload of apps/v1. `settings` are its own fields, and the keywords are its pods'."""
    fields = {"selector": {"matchLabels": _app_label(name)}, "template": _template(_app_label(name), spec)}
    fields |= settings or {}
    if replicas is not None:
        fields["replicas"] = replicas
    return manifest("apps/v1", kind, name, spec=fields)


def deployment(name, replicas, pod=None, **fields):
    """Return a Deployment. Here and below, `pod` holds `pod_spec`'s arguments, and the keywords are the workload's."""
    return workload(name, replicas, "Deployment", fields, **pod or {})


def replica_set(name, replicas, pod=None, **fields):
    return workload(name, replicas, "ReplicaSet", fields, **pod or {})


def daemon_set(name, pod=None, **fields):
    return workload(name, None, "DaemonSet", fields, **pod or {})


def stateful_set(name, replicas, pod=None, storage_class=None, **fields):
    if storage_class:
        fields |= claim_templates(storage_class)
    return workload(name, replicas, "StatefulSet", fields, **pod or {})


def replication_controller(name, replicas, pod=None):
    spec = {"replicas": replicas, "template": _template(_app_label(name), pod)}
    return manifest("v1", "ReplicationController", name, spec=spec)


def job(name, pod=None, labels=None, **fields):
    if labels is None:
        labels = _app_label(name)
    template = _template(labels, {"restartPolicy": "Never"} | (pod or {}))
    return manifest("batch/v1", "Job", name, spec={**fields, "template": template})


def cron_job(name, **fields):
    spec = {"schedule": "0 3 * * *", "jobTemplate": {"spec": job(name)["spec"]}, **fields}
    return manifest("batch/v1", "CronJob", name, spec=spec)


def rolling(**limits):
    return {"type": "RollingUpdate", "rollingUpdate": limits}


# Parts of a pod's spec


def apart(app, key=HOSTNAME):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def beside(app, key=HOSTNAME):
    return {"podAffinity": apart(app, key)["podAntiAffinity"]}


def spread(app, key=ZONE, **fields):
    selector = {"matchLabels": {"app": app}}
    return {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector} | fields


def tolerate(key, seconds=None):
    toleration = {"key": key, "operator": "Exists", "effect": "NoExecute"}
    return toleration if seconds is None else toleration | {"tolerationSeconds": seconds}


# Policies and configuration


def namespace(name, **metadata):
    return manifest("v1", "Namespace", name, metadata)


def config_map(name, **data):
    return manifest("v1", "ConfigMap", name, data=data)


def budget(name, labels=None, **fields):
    """Return a PodDisruptionBudget for the pods with `labels`, by default those of the workload of the same name."""
    selector = {"matchLabels": labels or _app_label(name)}
    return manifest("policy/v1", "PodDisruptionBudget", name, spec={"selector": selector, **fields})


def quota(name, hard, **fields):
    return manifest("v1", "ResourceQuota", name, spec={"hard": hard, **fields})


def limit_range(name, **limits):
    return manifest("v1", "LimitRange", name, spec={"limits": [{"type": "Container", **limits}]})


def priority_class(name, value, **fields):
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


# Storage


def storage_class(name, provisioner="kubernetes.io/no-provisioner", *, waits=True, default=False, **fields):
    if default:
        fields["metadata"] = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    fields["volumeBindingMode"] = "WaitForFirstConsumer" if waits else "Immediate"
    return manifest("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, **fields)


def claim(name, storage_class=None, size="1Gi", **fields):
    if storage_class is not None:
        fields["storageClassName"] = storage_class
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **fields}
    return manifest("v1", "PersistentVolumeClaim", name, spec=spec)


def claim_templates(storage_class="fast"):
    """Return the settings of a StatefulSet whose pods each have one claim."""
    return {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim("data", storage_class)["spec"]}]}


def volume(name, storage_class, place, size="1Gi", **fields):
    """Return a local PersistentVolume. `place` is a node, or the one letter of a zone."""
    need = {"key": ZONE if len(place) == 1 else HOSTNAME, "operator": "In", "values": [place]}
    spec = {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": size},
        "local": {"path": "/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [need]}]}},
    }
    return manifest("v1", "PersistentVolume", name, spec=spec | fields)
