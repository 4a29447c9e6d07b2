"""Validates containers: names, images, ports, mounts, environment variables and probes."""

from podplan.admission.refusals import FieldErrors
from podplan.admission.validation.resources import check_requirements
from podplan.admission.validation.security_context import check_security_context
from podplan.model import names
from podplan.model.documents import Json

PROTOCOLS = ("SCTP", "TCP", "UDP")
_MESSAGE_POLICIES = ("File", "FallbackToLogsOnError")
_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_PROBE_NUMBERS = ("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold")
_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc", "sleep")
_VARIABLE_SOURCES = {
    "fieldRef": "fieldPath",
    "resourceFieldRef": "resource",
    "configMapKeyRef": "key",
    "secretKeyRef": "key",
}
_COMMON_FIELDS = {"name", "image", "resources", "imagePullPolicy", "terminationMessagePath", "terminationMessagePolicy"}


def check_containers(spec: Json, volumes: set[str], path: str, errors: FieldErrors) -> None:
    """Validate a pod spec's containers and init containers. `volumes` names the volumes that they may mount."""
    seen: set[str] = set()
    errors.check_required(spec, path, "containers")
    for field in ("containers", "initContainers"):
        host_ports: set[str] = set()
        for index, container in enumerate(spec.get(field, ())):
            here = f"{path}.{field}[{index}]"
            _check_common_fields(container, here, errors)
            errors.check_unique(f"{here}.name", container["name"], seen)
            if "claims" in container["resources"]:
                _check_claims(container["resources"]["claims"], spec, f"{here}.resources.claims", errors)
            if not container.keys() <= _COMMON_FIELDS:
                is_init = field == "initContainers"  # these run one at a time, so their ports cannot clash
                _check_ports(container.get("ports", []), set() if is_init else host_ports, f"{here}.ports", errors)
                _check_environment(container.get("env", []), f"{here}.env", errors)
                _check_environment_sources(container.get("envFrom", []), f"{here}.envFrom", errors)
                _check_mounts(container.get("volumeMounts", []), volumes, f"{here}.volumeMounts", errors)
                _check_probes_and_hooks(container, here, errors, is_init=is_init)
                check_security_context(container.get("securityContext", {}), f"{here}.securityContext", errors)


def _check_common_fields(container: Json, path: str, errors: FieldErrors) -> None:
    """Validate the fields that every container has after defaulting."""
    errors.check_stated(f"{path}.name", container["name"], names.dns_label)
    errors.check_required(container, path, "image")
    errors.check_choice(f"{path}.terminationMessagePolicy", container["terminationMessagePolicy"], _MESSAGE_POLICIES)
    errors.check_choice(f"{path}.imagePullPolicy", container["imagePullPolicy"], ("Always", "IfNotPresent", "Never"))
    if container["resources"]:
        check_requirements(container["resources"], f"{path}.resources", errors)


def _check_claims(claims: list[Json], spec: Json, path: str, errors: FieldErrors) -> None:
    declared = {claim["name"] for claim in spec.get("resourceClaims", ())}
    for index, claim in enumerate(claims):
        if not claim["name"]:
            errors.required(f"{path}[{index}]")
        elif claim["name"] not in declared:
            errors.not_found(f"{path}[{index}]", claim["name"])


def _check_ports(ports: list[Json], host_ports: set[str], path: str, errors: FieldErrors) -> None:
    """Validate a container's ports. `host_ports` holds those that are taken, and gains this container's."""
    seen: set[str] = set()
    for index, port in enumerate(ports):
        here = f"{path}[{index}]"
        if name := port.get("name"):
            errors.invalid(f"{here}.name", name, *names.port_name(name))
            errors.check_unique(f"{here}.name", name, seen)
        errors.check_stated(f"{here}.containerPort", port["containerPort"], names.port)
        errors.check_choice(f"{here}.protocol", port["protocol"], PROTOCOLS)
        if number := port.get("hostPort"):
            errors.invalid(f"{here}.hostPort", number, *names.port(number))
            address = f"{port['protocol']}/{port.get('hostIP', '')}/{number}"
            errors.check_unique(f"{here}.hostPort", address, host_ports)


def _check_environment(variables: list[Json], path: str, errors: FieldErrors) -> None:
    for index, variable in enumerate(variables):
        name = variable["name"]
        if not name:
            errors.required(f"{path}[{index}].name")
        elif "=" in name or not (name.isascii() and name.isprintable()):
            rule = "a valid environment variable name must consist only of printable ASCII characters other than '='"
            errors.invalid(f"{path}[{index}].name", name, rule)
        if "valueFrom" not in variable:
            continue
        here = f"{path}[{index}].valueFrom"
        for source, field in _VARIABLE_SOURCES.items():
            if source in variable["valueFrom"]:
                errors.check_required(variable["valueFrom"][source], f"{here}.{source}", field)
        if not variable["valueFrom"]:
            sources = "`fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`"
            errors.invalid(here, "", f"must specify one of: {sources}")
        elif "value" in variable:
            errors.invalid(here, "", "may not be specified when `value` is not empty")
        elif len(variable["valueFrom"]) > 1:
            errors.invalid(here, "", "may not have more than one field specified at a time")


def _check_environment_sources(sources: list[Json], path: str, errors: FieldErrors) -> None:
    for index, source in enumerate(sources):
        given = [field for field in ("configMapRef", "secretRef") if field in source]
        for field in given:
            errors.check_required(source[field], f"{path}[{index}].{field}", "name")
        if not given:
            errors.invalid(path, "", "must specify one of: `configMapRef` or `secretRef`")
        elif len(given) > 1:
            errors.invalid(path, "", "may not have more than one field specified at a time")


def _check_mounts(mounts: list[Json], volumes: set[str], path: str, errors: FieldErrors) -> None:
    seen = set()
    for index, mount in enumerate(mounts):
        here = f"{path}[{index}]"
        errors.check_required(mount, here, "name")
        if mount["name"] not in volumes:
            errors.not_found(f"{here}.name", mount["name"])
        errors.check_required(mount, here, "mountPath")
        if mount["mountPath"] in seen:
            errors.invalid(f"{here}.mountPath", mount["mountPath"], "must be unique")
        seen.add(mount["mountPath"])
        sub_path = mount.get("subPath", "")
        if sub_path.startswith("/"):
            errors.invalid(f"{path}.subPath", sub_path, "must be a relative path")
        if ".." in sub_path.split("/"):
            errors.invalid(f"{path}.subPath", sub_path, "must not contain '..'")


def _check_probes_and_hooks(container: Json, path: str, errors: FieldErrors, *, is_init: bool) -> None:
    for field in ("lifecycle", *_PROBES):
        if field in container and is_init and container.get("restartPolicy") != "Always":
            errors.forbidden(f"{path}.{field}", "may not be set for init containers without restartPolicy=Always")
        elif field in container and field != "lifecycle":
            _check_probe(container[field], f"{path}.{field}", errors)
    for hook in ("postStart", "preStop"):
        if hook in container.get("lifecycle", {}):
            _check_handler(container["lifecycle"][hook], f"{path}.lifecycle.{hook}", errors)


def _check_handler(parent: Json, path: str, errors: FieldErrors) -> None:
    """Validate the one action of a probe or a lifecycle hook."""
    handlers = [handler for handler in _HANDLERS if handler in parent]
    if not handlers:
        errors.required(path, "must specify a handler type")
    elif handlers[0] == "exec":
        errors.check_required(parent["exec"], f"{path}.exec", "command")
    elif handlers[0] != "sleep":
        action = parent[handlers[0]]
        errors.invalid(f"{path}.{handlers[0]}.port", action["port"], *names.port(action["port"]))
        errors.check_choice(f"{path}.{handlers[0]}.scheme", action.get("scheme"), ("HTTP", "HTTPS"))
    for extra in handlers[1:]:
        errors.forbidden(f"{path}.{extra}", "may not specify more than 1 handler type")


def _check_probe(probe: Json, path: str, errors: FieldErrors) -> None:
    _check_handler(probe, path, errors)
    errors.check_not_negative(probe, path, *_PROBE_NUMBERS)
    if probe["successThreshold"] != 1 and not path.endswith("readinessProbe"):
        errors.invalid(f"{path}.successThreshold", probe["successThreshold"], "must be 1")
