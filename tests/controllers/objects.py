"""Short ways to write the objects that the controllers' tests need."""

ZONE, HOSTNAME = "topology.kubernetes.io/zone", "kubernetes.io/hostname"


def _object(api_version, kind, name, **rest):
    namespace, _, name = name.rpartition("/")
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | rest.pop("metadata", {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}


def node(name, cpu="4", **labels):
    """A node's zone is the first letter of its name."""
    labels = {HOSTNAME: name, ZONE: name[0]} | labels
    status = {"allocatable": {"cpu": cpu, "memory": "8Gi", "pods": "110"}}
    return _object("v1", "Node", name, metadata={"labels": labels}, status=status)


def nodes(names, cpu="4"):
    return [node(name, cpu) for name in names.split()]


def pod_spec(cpu="100m", image="app:1", port=None, on=None, claim=None, **fields):
    container = {"name": "app", "image": image} | ({"resources": {"requests": {"cpu": cpu}}} if cpu else {})
    container |= {"ports": [{"containerPort": port, "hostPort": port}]} if port else {}
    fields |= {"nodeSelector": {HOSTNAME: on}} if on else {}
    fields |= {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]} if claim else {}
    return {"containers": [container], **fields}


def pod(name, labels=None, metadata=None, **spec):
    metadata = (metadata or {}) | ({"labels": labels} if labels else {})
    return _object("v1", "Pod", name, metadata=metadata, spec=pod_spec(**spec))


def _template(name, spec):
    return {"metadata": {"labels": {"app": name.rpartition("/")[2]}}, "spec": pod_spec(**spec or {})}


def _workload(kind, name, pod, fields):
    template = _template(name, pod)
    selector = {"matchLabels": dict(template["metadata"]["labels"])}
    return _object("apps/v1", kind, name, spec={**fields, "selector": selector, "template": template})


def deployment(name, replicas, pod=None, **fields):
    return _workload("Deployment", name, pod, {"replicas": replicas, **fields})


def replica_set(name, replicas, pod=None, **fields):
    return _workload("ReplicaSet", name, pod, {"replicas": replicas, **fields})


def replication_controller(name, replicas, pod=None):
    return _object("v1", "ReplicationController", name, spec={"replicas": replicas, "template": _template(name, pod)})


def daemon_set(name, pod=None, **fields):
    return _workload("DaemonSet", name, pod, fields)


def stateful_set(name, replicas, pod=None, storage_class=None, **fields):
    if storage_class:
        fields["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim("data", storage_class)["spec"]}]
    return _workload("StatefulSet", name, pod, {"replicas": replicas, **fields})


def job(name, pod=None, **fields):
    template = _template(name, {"restartPolicy": "Never"} | (pod or {}))
    return _object("batch/v1", "Job", name, spec={**fields, "template": template})


def cron_job(name, **fields):
    spec = {"schedule": "0 3 * * *", "jobTemplate": {"spec": job(name)["spec"]}, **fields}
    return _object("batch/v1", "CronJob", name, spec=spec)


def rolling(**limits):
    return {"type": "RollingUpdate", "rollingUpdate": limits}


def budget(name, **fields):
    selector = {"matchLabels": {"app": name.rpartition("/")[2]}}
    return _object("policy/v1", "PodDisruptionBudget", name, spec={"selector": selector, **fields})


def namespace(name):
    return _object("v1", "Namespace", name)


def quota(name, hard, **fields):
    return _object("v1", "ResourceQuota", name, spec={"hard": hard, **fields})


def limit_range(name, **limits):
    return _object("v1", "LimitRange", name, spec={"limits": [{"type": "Container", **limits}]})


def priority_class(name, value):
    return _object("scheduling.k8s.io/v1", "PriorityClass", name, value=value)


def storage_class(name, provisioner="kubernetes.io/no-provisioner", *, waits=True, default=False, **fields):
    fields |= {"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}} if default else {}
    mode = "WaitForFirstConsumer" if waits else "Immediate"
    return _object("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **fields)


def claim(name, storage_class=None, size="1Gi", **fields):
    fields |= {} if storage_class is None else {"storageClassName": storage_class}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **fields}
    return _object("v1", "PersistentVolumeClaim", name, spec=spec)


def volume(name, storage_class, place, size="1Gi", **fields):
    """`place` is a node, or the one letter of a zone."""
    need = {"key": ZONE if len(place) == 1 else HOSTNAME, "operator": "In", "values": [place]}
    spec = {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": size},
        "local": {"path": "/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [need]}]}},
    }
    return _object("v1", "PersistentVolume", name, spec=spec | fields)


def tolerate(key, seconds=None):
    toleration = {"key": key, "operator": "Exists", "effect": "NoExecute"}
    return toleration | ({} if seconds is None else {"tolerationSeconds": seconds})
