"""Random storage: classes, drivers, volumes and claims, and the pods' use of them."""

from collections.abc import Iterator

from tests.differential.dice import (
    BETA_REGION,
    BETA_ZONE,
    HOST,
    PAST,
    REGION,
    ZONE,
    ZONES,
    Dice,
    controlled_by,
    document,
    present,
    requirement,
    uid,
)
from tests.reference.control_plane import Obj

PLAIN, METERED, EBS = "plain.example.com", "metered.example.com", "ebs.csi.aws.com"
DRIVER_ZONE_KEYS = ("topology.ebs.csi.aws.com/zone", "topology.gke.io/zone", "topology.cinder.csi.openstack.org/zone")
_MIGRATED = {
    "kubernetes.io/aws-ebs": EBS,
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
}
_PROVISIONERS = {
    "now": PLAIN,
    "late": PLAIN,
    "metered": METERED,
    "local": "kubernetes.io/no-provisioner",
    "gp2": "kubernetes.io/aws-ebs",
}
_ODD_CLAIMS = ("immediate", "classless", "lost", "deleting", "half-bound", "volume-gone", "missing")


def add_storage(dice: Dice, nodes: list[str], running: list[Obj], probes: list[Obj]) -> list[Obj]:
    """Gives the pods volumes, and returns the objects that those refer to."""
    # No two sizes are equal: kube-scheduler breaks a tie between claims or volumes by the order of its cache.
    sizes = iter(dice.sample(range(1000, 20000, 100), 150))
    objects = [*_classes(dice), *_drivers(dice, nodes)]
    bound = [f"bound-{i}" for i in range(8)]
    waiting = [f"waiting-{i}" for i in range(8)] if dice.uses("late binding") else []
    for name in bound:
        objects += _bound_pair(dice, name, nodes, next(sizes))
    for name in waiting:
        objects.append(_waiting_claim(dice, name, nodes, next(sizes)))
        objects.append(_free_volume(dice, f"free-{name}", nodes, next(sizes)))
    objects += _odd_claims()
    if dice.uses("attachments"):
        objects += [_attachment(dice, f"attachment-{i}", nodes, bound) for i in range(len(nodes))]

    disks = [_inline_disk(dice) for _ in range(2)]  # few, so that pods meet on them
    for pod in running:
        if dice.chance(0.5):
            _mount(dice, pod, dice.some(bound + waiting[:1], 2), disks)
    for pod in probes:
        claims = dice.some(dice.pick(bound, waiting or bound, waiting + bound), dice.pick(1, 1, 2, 3))
        _mount(dice, pod, claims + dice.some(_ODD_CLAIMS, 2) * dice.chance(0.15), disks)
        if dice.uses("ephemeral claims", 0.2):
            objects += _ephemeral(dice, pod, nodes, next(sizes))
    return objects


def _mount(dice: Dice, pod: Obj, claims: list[str], disks: list[Obj]) -> None:
    if dice.chance(0.95):
        pod["metadata"]["namespace"] = "default"
    sources = [{"persistentVolumeClaim": {"claimName": name}} for name in claims]
    if dice.uses("inline disks", 0.5):
        ((kind, disk),) = dice.pick(*disks * 2, _inline_disk(dice)).items()
        sources = [{kind: disk | {"readOnly": dice.chance(0.4)}}, *sources[: dice.randint(0, 1)]]
    pod["spec"]["volumes"] = [{"name": f"volume-{i}", **source} for i, source in enumerate(sources)]


def _in_tree_disk(dice: Dice, name: str) -> Obj:
    uri = f"/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/{name}"
    return dice.pick(
        {"awsElasticBlockStore": {"volumeID": f"vol-{name}"}},
        {"awsElasticBlockStore": {"volumeID": f"aws://a/vol-{name}"}},
        {"gcePersistentDisk": {"pdName": name}},
        {"gcePersistentDisk": {"pdName": name}},
        {"azureDisk": {"diskName": name, "diskURI": uri, "kind": "Managed"}},
        {"cinder": {"volumeID": name}},
    )


def _inline_disk(dice: Dice) -> Obj:
    name = dice.pick("one", "one", "two")
    return dice.pick(
        *[_in_tree_disk(dice, name)] * 3,
        {"iscsi": {"targetPortal": "127.0.0.1:3260", "iqn": f"iqn.2026-01.com.example:{name}", "lun": 0}},
        {"rbd": {"monitors": dice.some(["m1", "m2"], 2), "image": name, **dice.pick({}, {"pool": "rbd"})}},
        {"csi": {"driver": PLAIN}},
    )


def _classes(dice: Dice) -> Iterator[Obj]:
    for name, provisioner in _PROVISIONERS.items():
        fields = {"provisioner": provisioner} | ({} if name == "now" else {"volumeBindingMode": "WaitForFirstConsumer"})
        if dice.chance(0.4):
            fields["allowedTopologies"] = [{"matchLabelExpressions": [{"key": ZONE, "values": dice.some(ZONES, 2)}]}]
        yield document("StorageClass", name, **fields)


def _drivers(dice: Dice, nodes: list[str]) -> Iterator[Obj]:
    yield document("CSIDriver", PLAIN, spec={})
    yield document("CSIDriver", METERED, spec={"storageCapacity": True})
    for i in range(dice.randint(1, 4)):
        sizes = dict(dice.some([(name, f"{dice.randint(2, 22)}Gi") for name in ("capacity", "maximumVolumeSize")], 2))
        where = present(nodeTopology=dice.pick(None, {}, *({"matchLabels": {ZONE: zone}} for zone in ZONES * 2)))
        yield document("CSIStorageCapacity", f"capacity-{i}", storageClassName="metered", **where, **sizes)
    for node in nodes:
        if dice.uses("volume limits", 0.85):
            drivers = [
                present(
                    name=name, nodeID=node, allocatable=dice.pick(None, *({"count": n} for n in (0, 1, 1, 2, 2, 3)))
                )
                for name in dice.some([PLAIN, METERED, *_MIGRATED.values()], 6, 4)
            ]
            plugins = ",".join(dice.some(list(_MIGRATED), 4, 3))
            migrated = {"annotations": {"storage.alpha.kubernetes.io/migrated-plugins": plugins}}
            yield document("CSINode", node, dice.pick({}, migrated, migrated), spec={"drivers": drivers})


def _volume_term(dice: Dice, nodes: list[str]) -> Obj:
    zones = dice.some(ZONES, 2)
    return dice.pick(
        *[{"matchExpressions": [requirement(ZONE, "In", *zones)]}] * 3,
        *[{"matchExpressions": [requirement(HOST, "In", *dice.some(nodes, 3))]}] * 3,
        {"matchExpressions": [requirement(BETA_ZONE, "In", *zones), requirement(BETA_REGION, "In", "east")]},
        {"matchFields": [requirement("metadata.name", "In", dice.choice(nodes))]},
    )


def _volume(dice: Dice, name: str, nodes: list[str], size: int, **spec: object) -> Obj:
    source = {"csi": {"driver": dice.pick(PLAIN, PLAIN, METERED, EBS), "volumeHandle": f"vol-{name}"}}
    if dice.uses("in-tree volumes", 0.5):
        source = _in_tree_disk(dice, name)
    elif dice.chance(0.15):
        source = {"local": {"path": "/mnt/disk"}}
    spec = {"capacity": {"storage": f"{size}Mi"}, "accessModes": ["ReadWriteOnce"], **source, **spec}
    labels = dice.pick({}, {"grade": "gold"})
    if "local" in source or dice.chance(0.4):
        terms = [_volume_term(dice, nodes) for _ in range(dice.pick(1, 1, 1, 2))]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    if dice.uses("volume zones", 0.4):
        zones = "__".join(dice.some(ZONES, 2))
        labels |= dice.pick({ZONE: zones}, {BETA_ZONE: zones}, {REGION: "east"})
    return document("PersistentVolume", name, {"labels": labels}, spec=spec, status={"phase": "Available"})


def _claim_spec(size: int = 1000, **fields: object) -> Obj:
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": f"{size}Mi"}}, **fields}


def _claim(name: str, metadata: Obj | None = None, phase: str = "Pending", **spec: object) -> Obj:
    return document("PersistentVolumeClaim", name, metadata, spec=_claim_spec(**spec), status={"phase": phase})


def _completed() -> Obj:
    return {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}


def _bound_pair(dice: Dice, name: str, nodes: list[str], size: int) -> list[Obj]:
    shared = {"storageClassName": "now", "accessModes": [dice.pick(*["ReadWriteOnce"] * 5, "ReadWriteOncePod")]}
    volume = _volume(dice, f"pv-{name}", nodes, size, claimRef={"namespace": "default", "name": name}, **shared)
    claim = _claim(name, _completed(), "Bound", size=size, volumeName=f"pv-{name}", **shared)
    return [volume | {"status": {"phase": "Bound"}}, claim]


def _odd_spec(dice: Dice) -> Obj:
    """What makes a claim and a volume miss each other."""
    return dice.pick(*[{}] * 6, {"volumeMode": "Block"}, {"accessModes": ["ReadWriteOnce", "ReadWriteMany"]})


def _waiting_claim(dice: Dice, name: str, nodes: list[str], size: int) -> Obj:
    spec = _odd_spec(dice) | {"storageClassName": dice.pick("late", "metered", "metered", "local", "local", "gp2")}
    if dice.chance(0.15):
        spec["selector"] = {"matchLabels": {"grade": "gold"}}
    pinned = {"annotations": {"volume.kubernetes.io/selected-node": dice.choice(nodes)}} if dice.chance(0.15) else {}
    return _claim(name, pinned, size=size, **spec)


def _free_volume(dice: Dice, name: str, nodes: list[str], size: int) -> Obj:
    spec = _odd_spec(dice) | {"storageClassName": dice.pick("local", "local", "local", "local", "late", "metered")}
    if dice.chance(0.15):
        spec["claimRef"] = {"namespace": "default", "name": name.removeprefix("free-")}
    volume = _volume(dice, name, nodes, size * 3 // 2, **spec)
    return volume | ({"status": {"phase": "Released"}} if dice.chance(0.1) else {})


def _odd_claims() -> list[Obj]:
    leaving = {"deletionTimestamp": PAST, "finalizers": ["kubernetes.io/pvc-protection"]}
    return [
        _claim("immediate", storageClassName="now"),
        _claim("classless", storageClassName="gone"),
        _claim("lost", _completed(), "Lost", volumeName="pv-lost"),
        _claim("deleting", leaving, storageClassName="late"),
        _claim("half-bound", storageClassName="late", volumeName="pv-bound-0"),
        _claim("volume-gone", _completed(), "Bound", volumeName="pv-gone"),
    ]


def _attachment(dice: Dice, name: str, nodes: list[str], bound: list[str]) -> Obj:
    source = {"persistentVolumeName": f"pv-{dice.pick(*bound, 'gone')}"}
    spec = {"attacher": dice.pick(PLAIN, PLAIN, METERED, EBS), "nodeName": dice.choice(nodes), "source": source}
    return document("VolumeAttachment", name, spec=spec)


def _ephemeral(dice: Dice, pod: Obj, nodes: list[str], size: int) -> list[Obj]:
    """A generic ephemeral volume, whose claim may be bound, waiting, another's or not yet made."""
    owner = pod["metadata"]["name"]
    pod["metadata"] |= {"uid": uid("Pod", owner), "namespace": "default"}
    template = {"volumeClaimTemplate": {"spec": _claim_spec(size, storageClassName="late")}}
    pod["spec"]["volumes"].append({"name": "scratch", "ephemeral": template})
    if dice.chance(0.25):
        return []
    name = f"{owner}-scratch"
    objects = dice.pick(_bound_pair(dice, name, nodes, size), [_waiting_claim(dice, name, nodes, size)])
    if dice.chance(0.85):
        objects[-1]["metadata"]["ownerReferences"] = controlled_by("Pod", owner)
    return objects
