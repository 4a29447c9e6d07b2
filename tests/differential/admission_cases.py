"""Random writes for the admission plugins that read a pod's namespace: one case for each seed.

A case has a `namespace`, the objects `given` in it, and an `object` to create, which `patch` may then change.
"""

import json

from podplan.model.podspec import APPARMOR_ANNOTATION, SECCOMP_ANNOTATION, SECCOMP_POD_ANNOTATION
from podplan.model.policies import DEFAULT_TOLERATIONS, NODE_SELECTOR, TOLERATIONS_WHITELIST
from tests import manifests
from tests.differential.dice import Dice, present

LABEL = "pod-security.kubernetes.io/"
_VERSIONS = ("latest", *(f"v1.{n}" for n in (0, 7, 8, 18, 19, 21, 22, 23, 24, 25, 26, 27, 29, 30, 31, 32, 33, 34, 99)))
_CAPABILITIES = ("NET_BIND_SERVICE", "CHOWN", "KILL", "SYS_CHROOT", "NET_RAW", "NET_ADMIN", "ALL", "chown")
_SYSCTLS = (
    "kernel.shm_rmid_forced", "net.ipv4.tcp_syncookies", "net.ipv4.ip_local_reserved_ports", "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_wmem", "net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_fin_timeout", "net.core.somaxconn",
    "kernel.msgmax", "net.ipv4.ping_group_range", "net.ipv4.ip_local_port_range", "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.ip_unprivileged_port_start", "net.ipv4.tcp_keepalive_intvl",
)  # fmt: skip
_VOLUMES = (
    {},
    {"emptyDir": {}},
    {"configMap": {"name": "settings"}},
    {"secret": {"secretName": "keys"}},
    {"persistentVolumeClaim": {"claimName": "data"}},
    {"csi": {"driver": "disk.example.com"}},
    {"downwardAPI": {}},
    {"projected": {"sources": []}},
    {"hostPath": {"path": "/var"}},
    {"hostPath": {"path": "/etc"}},
    {"nfs": {"server": "files", "path": "/"}},
    {"awsElasticBlockStore": {"volumeID": "one"}},
    {"flexVolume": {"driver": "example/disk"}},
)
_TOLERATIONS = (
    {"operator": "Exists"},
    {"operator": "Exists", "effect": "NoExecute"},
    {"operator": "Exists", "effect": "NoSchedule"},
    {"key": "pool", "operator": "Exists"},
    {"key": "pool", "operator": "Equal", "value": "a", "effect": "NoSchedule"},
    {"key": "pool", "value": "a", "effect": "NoSchedule"},
    {"key": "pool", "value": "a"},
    {"key": "pool", "operator": "Equal", "value": "b"},
    {"key": "pool", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60},
    {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300},
)


def _maybe(dice, feature, *options):
    return dice.choice(options) if dice.uses(feature, 0.6) else None


def _profile(dice, feature):
    localhost = {"type": "Localhost", "localhostProfile": "own"}
    return _maybe(dice, feature, {"type": "RuntimeDefault"}, {"type": "Unconfined"}, localhost)


def _shared_settings(dice):
    """Return the settings that a pod and a container may both have."""
    types = ({"type": name} for name in ("container_t", "container_engine_t", "container_kvm_t", "spc_t"))
    return present(
        runAsNonRoot=_maybe(dice, "non-root", True, False),
        runAsUser=_maybe(dice, "user", 0, 1000),
        seccompProfile=_profile(dice, "seccomp"),
        appArmorProfile=_profile(dice, "AppArmor"),
        seLinuxOptions=_maybe(dice, "SELinux", *types, {"user": "u"}, {"role": "r", "type": "x_t"}, {"level": "s0"}),
    )


def _container(dice, name, hardened, *, init):
    context = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}} if hardened else {}
    context |= _shared_settings(dice)
    if dice.uses("capabilities", 0.6):
        context["capabilities"] = {"add": dice.some(_CAPABILITIES, 3, 0), "drop": dice.some(_CAPABILITIES[-3:], 2, 0)}
    if dice.uses("privileges", 0.6):
        context.pop("allowPrivilegeEscalation", None)
        context |= dice.pick({"privileged": True}, {"privileged": False}, {"allowPrivilegeEscalation": True})
    if dice.uses("user namespace", 0.6):
        context["procMount"] = dice.pick("Default", "Unmasked")
    container = {"name": name, "image": "app:1", "securityContext": context}
    if dice.uses("ports", 0.6):
        port = dice.pick(80, 443, 9000) + ord(name[0]) - ord("a")
        container["ports"] = [present(containerPort=port, hostPort=dice.pick(port, None))]
    if dice.uses("probes", 0.6) and not init:
        action = {dice.pick("httpGet", "tcpSocket"): {"port": 80, "host": dice.pick("", "db", "cache")}}
        field = dice.pick("livenessProbe", "readinessProbe", "startupProbe", "lifecycle")
        container[field] = {dice.pick("postStart", "preStop"): action} if field == "lifecycle" else action
    return container


def _secured_pod(dice):
    """Return a pod's metadata and spec. Most start from the restricted level, so that one setting decides."""
    hardened, names = dice.chance(0.6), dice.some(["app", "proxy", "logs", "backup"], 4)
    inits = dice.randrange(len(names))
    containers = [_container(dice, name, hardened, init=index < inits) for index, name in enumerate(names)]
    context = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}} if hardened else {}
    context |= _shared_settings(dice)
    if dice.uses("sysctls"):
        context["sysctls"] = [{"name": name, "value": "1"} for name in dice.some(_SYSCTLS, 3)]
    spec = {"initContainers": containers[:inits], "containers": containers[inits:], "securityContext": context}
    if dice.uses("user namespace"):
        spec["hostUsers"] = False
    elif dice.uses("host namespaces") and not dice.uses("sysctls"):
        spec |= dict.fromkeys(dice.some(["hostNetwork", "hostPID", "hostIPC"], 3), dice.chance(0.8))
    if dice.uses("volumes"):
        spec["volumes"] = [{"name": f"v{n}"} | source for n, source in enumerate(dice.some(_VOLUMES, 3))]
    annotations = {}
    if dice.uses("annotations") and not dice.uses("AppArmor"):
        for name in dice.some(names, 2):
            annotations[APPARMOR_ANNOTATION + name] = dice.pick("unconfined", "runtime/default", "localhost/own", "")
    if dice.uses("annotations") and not dice.uses("seccomp") and not hardened:
        key = dice.pick(SECCOMP_POD_ANNOTATION, SECCOMP_ANNOTATION + names[0], SECCOMP_ANNOTATION + "other")
        annotations[key] = dice.pick("unconfined", "runtime/default", "docker/default", "localhost/own")
    return {"annotations": annotations}, spec


def _windows_pod(dice):
    context = present(runAsNonRoot=dice.pick(True, None))
    container = {"name": "app", "image": "app:1"}
    spec = {"os": {"name": "windows"}, "containers": [container], "securityContext": context}
    if dice.chance(0.4):
        spec["hostNetwork"] = True
        for holder in dice.some([spec, container], 2):
            holder.setdefault("securityContext", {})["windowsOptions"] = {"hostProcess": True}
    return {}, spec


def _security_labels(dice):
    labels = {}
    for mode, share in (("enforce", 0.8), ("warn", 0.3)):
        if dice.chance(share):
            labels[LABEL + mode] = dice.pick("privileged", *["baseline", "restricted"] * 3)
        if dice.chance(0.5):
            labels[f"{LABEL}{mode}-version"] = dice.choice(_VERSIONS)
    return labels


def _pod_security(dice, namespace):
    labels = _security_labels(dice)
    metadata, spec = _windows_pod(dice) if dice.chance(0.06) else _secured_pod(dice)
    pod = manifests.manifest("v1", "Pod", f"{namespace}/web", metadata, spec=spec)
    case = {"namespace": manifests.namespace(namespace, labels=labels), "object": pod}
    match dice.pick(*["pod"] * 6, "workload", "workload", "update", "namespace"):
        case "workload":
            name = f"{namespace}/web"
            owner = dice.pick(manifests.deployment(name, 0), manifests.daemon_set(name), manifests.cron_job(name))
            holder = owner["spec"]["jobTemplate"] if owner["kind"] == "CronJob" else owner
            template = holder["spec"]["template"]
            template["metadata"] |= metadata
            template["spec"] |= spec
            case["object"] = owner
        case "update":  # of a pod that is older than the labels
            image = {"spec": {"containers": [{"name": spec["containers"][0]["name"], "image": "app:2"}]}}
            case |= {"labelled_later": True, "patch": dice.pick(image, image, {"metadata": {"labels": {"a": "b"}}})}
        case "namespace":
            if dice.chance(0.3):
                labels[LABEL + dice.pick("enforce", "audit", "warn-version", "enforce-version")] = dice.pick("1.30", "")
            twins = [pod | {"metadata": pod["metadata"] | {"name": name}} for name in dice.some("abc", 3)]
            case = {"namespace": manifests.namespace(namespace), "given": twins}
            case["patch"] = {"metadata": {"labels": labels}}
    return case


def _service_account(dice, namespace):
    account = dice.pick("default", "web", "typo", "")
    spec = {dice.pick("serviceAccountName", "serviceAccount"): account, "hostPID": dice.chance(0.3)}
    return {
        "namespace": manifests.namespace(namespace, labels={f"{LABEL}enforce": "baseline"}),
        "given": [manifests.manifest("v1", "ServiceAccount", f"{namespace}/web")],
        "object": manifests.pod(f"{namespace}/web", **spec),
    }


def _placement(dice, namespace):
    selectors = ("pool=a", "pool = a, disk=ssd", "disk=ssd", "", "pool=b,pool=a", "pool", "pool==a")
    annotations = {NODE_SELECTOR: dice.choice(selectors)} if dice.chance(0.5) else {}
    for key, most in ((DEFAULT_TOLERATIONS, 2), (TOLERATIONS_WHITELIST, 4)):
        if dice.chance(0.5):
            annotations[key] = json.dumps(dice.some(_TOLERATIONS, most, 0))
    spec = {"nodeSelector": dice.pick({}, {"pool": "a"}, {"pool": "b"}), "tolerations": dice.some(_TOLERATIONS, 3, 0)}
    pod = manifests.pod(f"{namespace}/web", cpu=dice.pick(None, "0", "100m"), **spec)
    return {"namespace": manifests.namespace(namespace, annotations=annotations), "object": pod}


def _quota_on_update(dice, namespace):
    name, scopes = f"{namespace}/web", []
    match dice.pick("Pod", "Pod", "Service"):
        case "Pod":
            hard = {"pods": dice.pick("0", "1"), "requests.cpu": dice.pick("50m", "1"), "limits.memory": "1Gi"}
            hard = dict(dice.some(list(hard.items()), 2))
            scopes = dice.pick(["Terminating"], ["Terminating"], ["NotTerminating"], [])
            obj = manifests.pod(name, **present(activeDeadlineSeconds=dice.pick(None, None, 900)))
            patch = dice.pick({"spec": {"activeDeadlineSeconds": 60}}, {"metadata": {"labels": {"a": "b"}}})
        case _:
            hard = {
                "services": "1",
                "services.loadbalancers": dice.choice("01"),
                "services.nodeports": dice.choice("012"),
            }
            ports = [{"name": f"p{port}", "port": port} for port in dice.some([80, 443], 2)]
            obj = manifests.manifest("v1", "Service", name, spec={"type": "ClusterIP", "ports": ports})
            patch = {"spec": {"type": dice.pick("NodePort", "LoadBalancer")}}
    quota = manifests.quota(f"{namespace}/team", hard, scopes=scopes)
    quota["status"] = {"hard": hard, "used": dict.fromkeys(hard, "0")}
    return {"namespace": manifests.namespace(namespace), "given": [quota], "object": obj, "patch": patch}


def generate(seed):
    dice = Dice(seed, {}, share=0.17)
    family = dice.choices([_pod_security, _placement, _service_account, _quota_on_update], [15, 3, 1, 1])[0]
    return {"name": f"{family.__name__.strip('_')}-{seed}"} | family(dice, f"case-{seed}")
