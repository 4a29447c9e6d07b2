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
_ALLOWED_VOLUME_TYPES = frozenset(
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


class FailedControl(NamedTuple):
    """A control of the standards that a pod violates, in kube-apiserver's words."""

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
    """Return a phrase such as `containers "a", "b"`."""
    return f"{_noun(singular, values)} {_quoted(values)}"


def _use(singular: str, values: Sequence[str]) -> str:
    """Return a phrase such as `container "a" uses`."""
    return f"{_named(singular, values)} {'uses' if len(values) == 1 else 'use'}"


class _Forbidden(NamedTuple):
    """The forbidden values of one setting, and who has them."""

    in_pod: bool
    containers: list[str]
    values: list[Any]

    def setters(self) -> list[str]:
        """Return those who set a forbidden value, such as `pod` and `container "a"`."""
        setters = ["pod"] if self.in_pod else []
        if self.containers:
            setters.append(_named("container", self.containers))
        return setters

    @property
    def who(self) -> str:
        """Return a phrase such as `pod and container "a"`, or "" if nothing is forbidden."""
        return " and ".join(self.setters())

    @property
    def distinct(self) -> list[str]:
        return sorted(set(self.values))


class _CheckedPod:
    """A pod or a template, and the minor version of the policy that judges it."""

    def __init__(self, document: Json, minor: int) -> None:
        self.minor = minor
        self.spec: Json = document["spec"]
        self.annotations: Json = _at(document, "metadata.annotations") or {}
        lists = ("initContainers", "containers", "ephemeralContainers")
        self.containers: list[Json] = [container for field in lists for container in self.spec.get(field, ())]
        self.exempt_as_windows = minor >= 25 and _at(self.spec, "os.name") == "windows"
        self.exempt_in_user_namespace = minor >= 35 and self.spec.get("hostUsers") is False

    def in_containers(self, forbidden_in: Callable[[Json], Sequence[Any]]) -> _Forbidden:
        """Collect the forbidden values that a function finds in each container."""
        found = [(container.get("name", ""), forbidden_in(container)) for container in self.containers]
        return _Forbidden(False, [name for name, values in found if values], [v for _, values in found for v in values])

    def setting(self, path: str, is_forbidden: Callable[[Any], bool]) -> _Forbidden:
        """Collect the forbidden values of a field of the pod's and the containers' security contexts."""

        def forbidden_in(holder: Json) -> list[Any]:
            value = _at(holder, f"securityContext.{path}")
            return [value] if value is not None and is_forbidden(value) else []

        own, found = forbidden_in(self.spec), self.in_containers(forbidden_in)
        return _Forbidden(bool(own), found.containers, own + found.values)

    def without(self, path: str) -> list[str]:
        """Return the containers that neither set a field of the security context nor inherit it from the pod."""
        if _at(self.spec, f"securityContext.{path}") is not None:
            return []
        return [c.get("name", "") for c in self.containers if _at(c, f"securityContext.{path}") is None]

    def added_capabilities(self, allowed: frozenset[str]) -> _Forbidden:
        """Collect the capabilities that containers add beyond the allowed ones."""
        return self.in_containers(lambda c: list(set(_at(c, "securityContext.capabilities.add") or ()) - allowed))

    def allows(self, first_versions: dict[str, int], value: str) -> bool:
        """Return True if this version of the policy allows a value, given the version that first allows each."""
        return value in first_versions and first_versions[value] <= self.minor


# The baseline level


def _app_armor(pod: _CheckedPod) -> Iterator[FailedControl]:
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
        yield FailedControl(_noun("forbidden AppArmor profile", values), detail)


def _must_not_add(found: _Forbidden) -> str:
    return f"{found.who} must not include {_quoted(found.distinct)} in securityContext.capabilities.add"


def _default_capabilities(pod: _CheckedPod) -> Iterator[FailedControl]:
    found = pod.added_capabilities(_DEFAULT_CAPABILITIES)
    if found.who:
        yield FailedControl("non-default capabilities", _must_not_add(found))


def _host_namespaces(pod: _CheckedPod) -> Iterator[FailedControl]:
    if shared := [f"{field}=true" for field in ("hostNetwork", "hostPID", "hostIPC") if pod.spec.get(field)]:
        yield FailedControl("host namespaces", ", ".join(shared))


def _host_paths(pod: _CheckedPod) -> Iterator[FailedControl]:
    if names := [volume.get("name", "") for volume in pod.spec.get("volumes", ()) if "hostPath" in volume]:
        yield FailedControl("hostPath volumes", _named("volume", names))


def _host_ports(pod: _CheckedPod) -> Iterator[FailedControl]:
    found = pod.in_containers(lambda c: [str(port["hostPort"]) for port in c.get("ports", ()) if port.get("hostPort")])
    if ports := found.distinct:
        detail = f"{_use('container', found.containers)} {_noun('hostPort', ports)} {', '.join(ports)}"
        yield FailedControl("hostPort", detail)


def _probed_hosts(container: Json) -> list[str]:
    handlers = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop")
    hosts = (_at(container, f"{handler}.{action}.host") for handler in handlers for action in ("httpGet", "tcpSocket"))
    return [host for host in hosts if host]


def _probe_hosts(pod: _CheckedPod) -> Iterator[FailedControl]:
    found, reason = pod.in_containers(_probed_hosts), "probe or lifecycle host"
    if found.who and pod.minor >= 34:
        yield FailedControl(reason, f"{_use('container', sorted(found.containers))} {_named(reason, found.distinct)}")


def _privileged(pod: _CheckedPod) -> Iterator[FailedControl]:
    if who := pod.setting("privileged", bool).who:
        yield FailedControl("privileged", f"{who} must not set securityContext.privileged=true")


def _proc_mount(pod: _CheckedPod) -> Iterator[FailedControl]:
    found = pod.setting("procMount", lambda kind: kind != "Default")
    if found.who:
        detail = f"{found.who} must not set securityContext.procMount to {_quoted(found.distinct)}"
        yield FailedControl("procMount", detail)


def _se_linux(pod: _CheckedPod) -> Iterator[FailedControl]:
    def has_forbidden_type(options: Json) -> bool:
        return not pod.allows(_SELINUX_TYPES, options.get("type", ""))

    found = pod.setting("seLinuxOptions", lambda o: has_forbidden_type(o) or bool(o.get("user") or o.get("role")))
    if not found.who:
        return
    types = sorted({options["type"] for options in found.values if has_forbidden_type(options)})
    details = [_named("type", types)] if types else []
    details += [f"{field} may not be set" for field in ("user", "role") if any(o.get(field) for o in found.values)]
    detail = f"{found.who} set forbidden securityContext.seLinuxOptions: {'; '.join(details)}"
    yield FailedControl("seLinuxOptions", detail)


def _seccomp_annotations(pod: _CheckedPod) -> Iterator[FailedControl]:
    keys = {SECCOMP_POD_ANNOTATION, *(SECCOMP_ANNOTATION + container.get("name", "") for container in pod.containers)}
    forbidden = sorted(
        f"{key}={shown(value)}"
        for key, value in pod.annotations.items()
        if key in keys and value not in ("runtime/default", "docker/default") and not value.startswith("localhost/")
    )
    if forbidden:
        yield FailedControl("seccompProfile", f"forbidden {_noun('annotation', forbidden)} {', '.join(forbidden)}")


def _unconfined_seccomp(pod: _CheckedPod) -> Iterator[FailedControl]:
    found = pod.setting("seccompProfile.type", lambda kind: kind not in _CONFINED)
    if found.who:
        detail = f"{found.who} must not set securityContext.seccompProfile.type to {_quoted(found.distinct)}"
        yield FailedControl("seccompProfile", detail)


def _sysctls(pod: _CheckedPod) -> Iterator[FailedControl]:
    names = (sysctl.get("name", "") for sysctl in _at(pod.spec, "securityContext.sysctls") or ())
    if forbidden := [name for name in names if not pod.allows(_SAFE_SYSCTLS, name)]:
        yield FailedControl("forbidden sysctls", ", ".join(forbidden))


def _host_process(pod: _CheckedPod) -> Iterator[FailedControl]:
    if who := pod.setting("windowsOptions.hostProcess", bool).who:
        yield FailedControl("hostProcess", f"{who} must not set securityContext.windowsOptions.hostProcess=true")


def _baseline(pod: _CheckedPod, *, restricted: bool) -> Iterator[FailedControl]:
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


def _privilege_escalation(pod: _CheckedPod) -> Iterator[FailedControl]:
    field = "securityContext.allowPrivilegeEscalation"
    if names := [container.get("name", "") for container in pod.containers if _at(container, field) is not False]:
        yield FailedControl("allowPrivilegeEscalation != false", f"{_named('container', names)} must set {field}=false")


def _dropped_capabilities(pod: _CheckedPod) -> Iterator[FailedControl]:
    field, details = "securityContext.capabilities.drop", []
    if names := [c.get("name", "") for c in pod.containers if "ALL" not in (_at(c, field) or ())]:
        details.append(f'{_named("container", names)} must set {field}=["ALL"]')
    added = pod.added_capabilities(frozenset({"NET_BIND_SERVICE"}))
    if added.who:
        details.append(_must_not_add(added))
    if details:
        yield FailedControl("unrestricted capabilities", "; ".join(details))


def _volume_types(pod: _CheckedPod) -> Iterator[FailedControl]:
    volumes = [volume for volume in pod.spec.get("volumes", ()) if _ALLOWED_VOLUME_TYPES.isdisjoint(volume)]
    if volumes:
        names = [volume.get("name", "") for volume in volumes]
        types = sorted({min(volume.keys() - {"name"}, default="unknown") for volume in volumes})
        detail = f"{_use('volume', names)} {_named('restricted volume type', types)}"
        yield FailedControl("restricted volume types", detail)


def _non_root(pod: _CheckedPod) -> Iterator[FailedControl]:
    reason, field = "runAsNonRoot != true", "securityContext.runAsNonRoot"
    if who := pod.setting("runAsNonRoot", lambda non_root: not non_root).who:
        yield FailedControl(reason, f"{who} must not set {field}=false")
    elif names := pod.without("runAsNonRoot"):
        yield FailedControl(reason, f"pod or {_named('container', names)} must set {field}=true")


def _root_user(pod: _CheckedPod) -> Iterator[FailedControl]:
    if who := pod.setting("runAsUser", lambda user: user == 0).who:
        yield FailedControl("runAsUser=0", f"{who} must not set runAsUser=0")


def _required_seccomp(pod: _CheckedPod) -> Iterator[FailedControl]:
    if unconfined := list(_unconfined_seccomp(pod)):
        yield from unconfined
    elif names := pod.without("seccompProfile.type"):
        wanted = 'securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost"'
        yield FailedControl("seccompProfile", f"pod or {_named('container', names)} must set {wanted}")


def _restricted(pod: _CheckedPod) -> Iterator[FailedControl]:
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


def violations(document: Json, minor: int, *, restricted: bool) -> list[FailedControl]:
    """Return how a pod or a template violates the baseline or the restricted level of the policy v1.`minor`."""
    pod = _CheckedPod(document, minor)
    found = list(_baseline(pod, restricted=restricted))
    return [*found, *_restricted(pod)] if restricted else found
