"""The Pod Security Standards: the controls of the baseline and restricted levels, in each version of the policy."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from podplan.admission.refusals import shown
from podplan.model.documents import Json
from podplan.model.podspec import APPARMOR_ANNOTATION, SECCOMP_ANNOTATION, SECCOMP_POD_ANNOTATION

_DEFAULT_CAPABILITIES = frozenset(
    {"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "SETFCAP",
     "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"}
)  # fmt: skip
_CONFINED = ("RuntimeDefault", "Localhost")
_UNRESTRICTED_VOLUMES = frozenset(
    {"configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image", "persistentVolumeClaim", "projected",
     "secret"}
)  # fmt: skip
# Each allowed value, with the minor version of the policy that first allows it.
_SELINUX_TYPES = {"": 0, "container_t": 0, "container_init_t": 0, "container_kvm_t": 0, "container_engine_t": 31}
_SAFE_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    "net.ipv4.ip_local_port_range": 0,
    "net.ipv4.ip_unprivileged_port_start": 0,
    "net.ipv4.ping_group_range": 0,
    "net.ipv4.tcp_syncookies": 0,
    "net.ipv4.ip_local_reserved_ports": 27,
    "net.ipv4.tcp_fin_timeout": 29,
    "net.ipv4.tcp_keepalive_intvl": 29,
    "net.ipv4.tcp_keepalive_probes": 29,
    "net.ipv4.tcp_keepalive_time": 29,
    "net.ipv4.tcp_rmem": 32,
    "net.ipv4.tcp_wmem": 32,
}


class Violation(NamedTuple):
    reason: str
    detail: str

    def __str__(self) -> str:
        return f"{self.reason} ({self.detail})"


def _at(value: Any, path: str) -> Any:
    """Return the field at a dotted path, or None."""
    for name in path.split("."):
        value = value.get(name) if value else None
    return value


def _quoted(values: Sequence[str]) -> str:
    return ", ".join(f'"{value}"' for value in values)


def _noun(singular: str, values: Sequence[object]) -> str:
    return singular if len(values) == 1 else f"{singular}s"


def _named(singular: str, values: Sequence[str]) -> str:
    """Return such as `containers "a", "b"`."""
    return f"{_noun(singular, values)} {_quoted(values)}"


def _use(singular: str, values: Sequence[str]) -> str:
    """Return such as `container "a" uses`."""
    return f"{_named(singular, values)} {'uses' if len(values) == 1 else 'use'}"


class _Found(NamedTuple):
    """The forbidden values of one setting, and who has them."""

    in_pod: bool
    containers: list[str]
    values: list[Any]

    def setters(self) -> list[str]:
        setters = ["pod"] if self.in_pod else []
        return [*setters, _named("container", self.containers)] if self.containers else setters

    @property
    def who(self) -> str:
        """Return such as `pod and container "a"`, or "" if nothing is forbidden."""
        return " and ".join(self.setters())

    @property
    def distinct(self) -> list[str]:
        return sorted(set(self.values))


class _Pod:
    """A pod or a template, and the minor version of the policy that judges it."""

    def __init__(self, document: Json, minor: int) -> None:
        self.minor = minor
        self.spec: Json = document["spec"]
        self.annotations: Json = _at(document, "metadata.annotations") or {}
        lists = ("initContainers", "containers", "ephemeralContainers")
        self.containers: list[Json] = [container for field in lists for container in self.spec.get(field, ())]
        self.exempt_as_windows = minor >= 25 and _at(self.spec, "os.name") == "windows"
        self.exempt_in_user_namespace = minor >= 35 and self.spec.get("hostUsers") is False

    def in_containers(self, forbidden_in: Callable[[Json], Sequence[Any]]) -> _Found:
        """Collect the forbidden values that a function finds in each container."""
        found = [(container.get("name", ""), forbidden_in(container)) for container in self.containers]
        return _Found(False, [name for name, values in found if values], [v for _, values in found for v in values])

    def setting(self, path: str, is_forbidden: Callable[[Any], bool]) -> _Found:
        """Collect the forbidden values of a field of the pod's and the containers' security contexts."""

        def forbidden_in(holder: Json) -> list[Any]:
            value = _at(holder, f"securityContext.{path}")
            return [value] if value is not None and is_forbidden(value) else []

        own, found = forbidden_in(self.spec), self.in_containers(forbidden_in)
        return _Found(bool(own), found.containers, own + found.values)

    def without(self, path: str) -> list[str]:
        """Return the containers that neither set a field of the security context nor inherit it from the pod."""
        if _at(self.spec, f"securityContext.{path}") is not None:
            return []
        return [c.get("name", "") for c in self.containers if _at(c, f"securityContext.{path}") is None]

    def added_capabilities(self, allowed: frozenset[str]) -> _Found:
        return self.in_containers(lambda c: list(set(_at(c, "securityContext.capabilities.add") or ()) - allowed))

    def allows(self, first_versions: dict[str, int], value: str) -> bool:
        return value in first_versions and first_versions[value] <= self.minor


# The baseline level


def _app_armor(pod: _Pod) -> Iterator[Violation]:
    found = pod.setting("appArmorProfile.type", lambda kind: kind not in _CONFINED)
    annotations = sorted(
        f"{key}={shown(value)}"
        for key, value in pod.annotations.items()
        if key.startswith(APPARMOR_ANNOTATION)
        and value not in ("", "runtime/default")
        and not value.startswith("localhost/")
    )
    setters, values = found.setters(), found.distinct + annotations
    if annotations:
        setters.append(_noun("annotation", annotations))
    if setters:
        detail = f"{' and '.join(setters)} must not set AppArmor profile type to {_quoted(values)}"
        yield Violation(_noun("forbidden AppArmor profile", values), detail)


def _must_not_add(found: _Found) -> str:
    return f"{found.who} must not include {_quoted(found.distinct)} in securityContext.capabilities.add"


def _default_capabilities(pod: _Pod) -> Iterator[Violation]:
    found = pod.added_capabilities(_DEFAULT_CAPABILITIES)
    if found.who:
        yield Violation("non-default capabilities", _must_not_add(found))


def _host_namespaces(pod: _Pod) -> Iterator[Violation]:
    if shared := [f"{field}=true" for field in ("hostNetwork", "hostPID", "hostIPC") if pod.spec.get(field)]:
        yield Violation("host namespaces", ", ".join(shared))


def _host_paths(pod: _Pod) -> Iterator[Violation]:
    if names := [volume.get("name", "") for volume in pod.spec.get("volumes", ()) if "hostPath" in volume]:
        yield Violation("hostPath volumes", _named("volume", names))


def _host_ports(pod: _Pod) -> Iterator[Violation]:
    found = pod.in_containers(lambda c: [str(port["hostPort"]) for port in c.get("ports", ()) if port.get("hostPort")])
    if ports := found.distinct:
        detail = f"{_use('container', found.containers)} {_noun('hostPort', ports)} {', '.join(ports)}"
        yield Violation("hostPort", detail)


def _probed_hosts(container: Json) -> list[str]:
    handlers = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop")
    hosts = (_at(container, f"{handler}.{action}.host") for handler in handlers for action in ("httpGet", "tcpSocket"))
    return [host for host in hosts if host]


def _probe_hosts(pod: _Pod) -> Iterator[Violation]:
    found, reason = pod.in_containers(_probed_hosts), "probe or lifecycle host"
    if found.who and pod.minor >= 34:
        yield Violation(reason, f"{_use('container', sorted(found.containers))} {_named(reason, found.distinct)}")


def _privileged(pod: _Pod) -> Iterator[Violation]:
    if who := pod.setting("privileged", bool).who:
        yield Violation("privileged", f"{who} must not set securityContext.privileged=true")


def _proc_mount(pod: _Pod) -> Iterator[Violation]:
    found = pod.setting("procMount", lambda kind: kind != "Default")
    if found.who:
        yield Violation("procMount", f"{found.who} must not set securityContext.procMount to {_quoted(found.distinct)}")


def _se_linux(pod: _Pod) -> Iterator[Violation]:
    def has_forbidden_type(options: Json) -> bool:
        return not pod.allows(_SELINUX_TYPES, options.get("type", ""))

    found = pod.setting("seLinuxOptions", lambda o: has_forbidden_type(o) or bool(o.get("user") or o.get("role")))
    if not found.who:
        return
    types = sorted({options["type"] for options in found.values if has_forbidden_type(options)})
    details = [_named("type", types)] if types else []
    details += [f"{field} may not be set" for field in ("user", "role") if any(o.get(field) for o in found.values)]
    yield Violation("seLinuxOptions", f"{found.who} set forbidden securityContext.seLinuxOptions: {'; '.join(details)}")


def _seccomp_annotations(pod: _Pod) -> Iterator[Violation]:
    keys = {SECCOMP_POD_ANNOTATION, *(SECCOMP_ANNOTATION + container.get("name", "") for container in pod.containers)}
    forbidden = sorted(
        f"{key}={shown(value)}"
        for key, value in pod.annotations.items()
        if key in keys and value not in ("runtime/default", "docker/default") and not value.startswith("localhost/")
    )
    if forbidden:
        yield Violation("seccompProfile", f"forbidden {_noun('annotation', forbidden)} {', '.join(forbidden)}")


def _unconfined_seccomp(pod: _Pod) -> Iterator[Violation]:
    found = pod.setting("seccompProfile.type", lambda kind: kind not in _CONFINED)
    if found.who:
        detail = f"{found.who} must not set securityContext.seccompProfile.type to {_quoted(found.distinct)}"
        yield Violation("seccompProfile", detail)


def _sysctls(pod: _Pod) -> Iterator[Violation]:
    names = (sysctl.get("name", "") for sysctl in _at(pod.spec, "securityContext.sysctls") or ())
    if forbidden := [name for name in names if not pod.allows(_SAFE_SYSCTLS, name)]:
        yield Violation("forbidden sysctls", ", ".join(forbidden))


def _host_process(pod: _Pod) -> Iterator[Violation]:
    if who := pod.setting("windowsOptions.hostProcess", bool).who:
        yield Violation("hostProcess", f"{who} must not set securityContext.windowsOptions.hostProcess=true")


def _baseline(pod: _Pod, *, restricted: bool) -> Iterator[Violation]:
    """Yield violations in kube-apiserver's order. With `restricted`, skip the controls that stricter ones replace."""
    yield from _app_armor(pod)
    if not (restricted and pod.minor >= 22):
        yield from _default_capabilities(pod)
    yield from _host_namespaces(pod)
    if not restricted:
        yield from _host_paths(pod)
    yield from _host_ports(pod)
    yield from _probe_hosts(pod)
    yield from _privileged(pod)
    if not (restricted and pod.minor >= 35) and not pod.exempt_in_user_namespace:
        yield from _proc_mount(pod)
    yield from _se_linux(pod)
    if pod.minor < 19:
        yield from _seccomp_annotations(pod)
    elif not restricted:
        yield from _unconfined_seccomp(pod)
    yield from _sysctls(pod)
    yield from _host_process(pod)


# The restricted level


def _privilege_escalation(pod: _Pod) -> Iterator[Violation]:
    field = "securityContext.allowPrivilegeEscalation"
    if names := [container.get("name", "") for container in pod.containers if _at(container, field) is not False]:
        yield Violation("allowPrivilegeEscalation != false", f"{_named('container', names)} must set {field}=false")


def _dropped_capabilities(pod: _Pod) -> Iterator[Violation]:
    field, details = "securityContext.capabilities.drop", []
    if names := [c.get("name", "") for c in pod.containers if "ALL" not in (_at(c, field) or ())]:
        details.append(f'{_named("container", names)} must set {field}=["ALL"]')
    added = pod.added_capabilities(frozenset({"NET_BIND_SERVICE"}))
    if added.who:
        details.append(_must_not_add(added))
    if details:
        yield Violation("unrestricted capabilities", "; ".join(details))


def _volume_types(pod: _Pod) -> Iterator[Violation]:
    volumes = [volume for volume in pod.spec.get("volumes", ()) if _UNRESTRICTED_VOLUMES.isdisjoint(volume)]
    if volumes:
        names = [volume.get("name", "") for volume in volumes]
        types = sorted({min(volume.keys() - {"name"}, default="unknown") for volume in volumes})
        yield Violation("restricted volume types", f"{_use('volume', names)} {_named('restricted volume type', types)}")


def _non_root(pod: _Pod) -> Iterator[Violation]:
    reason, field = "runAsNonRoot != true", "securityContext.runAsNonRoot"
    if who := pod.setting("runAsNonRoot", lambda non_root: not non_root).who:
        yield Violation(reason, f"{who} must not set {field}=false")
    elif names := pod.without("runAsNonRoot"):
        yield Violation(reason, f"pod or {_named('container', names)} must set {field}=true")


def _root_user(pod: _Pod) -> Iterator[Violation]:
    if who := pod.setting("runAsUser", lambda user: user == 0).who:
        yield Violation("runAsUser=0", f"{who} must not set runAsUser=0")


def _required_seccomp(pod: _Pod) -> Iterator[Violation]:
    if unconfined := list(_unconfined_seccomp(pod)):
        yield from unconfined
    elif names := pod.without("seccompProfile.type"):
        wanted = 'securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost"'
        yield Violation("seccompProfile", f"pod or {_named('container', names)} must set {wanted}")


def _restricted(pod: _Pod) -> Iterator[Violation]:
    if pod.minor >= 8 and not pod.exempt_as_windows:
        yield from _privilege_escalation(pod)
    if pod.minor >= 22 and not pod.exempt_as_windows:
        yield from _dropped_capabilities(pod)
    if pod.minor >= 35:
        yield from _proc_mount(pod)
    yield from _volume_types(pod)
    if not pod.exempt_in_user_namespace:
        yield from _non_root(pod)
        if pod.minor >= 23:
            yield from _root_user(pod)
    if pod.minor >= 19 and not pod.exempt_as_windows:
        yield from _required_seccomp(pod)


def violations(document: Json, minor: int, *, restricted: bool) -> list[Violation]:
    """Return how a pod or a template violates the baseline or the restricted level of the policy v1.`minor`."""
    pod = _Pod(document, minor)
    found = list(_baseline(pod, restricted=restricted))
    return [*found, *_restricted(pod)] if restricted else found
