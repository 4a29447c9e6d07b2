"""Containers: names, images, ports, mounts, environment and probes."""

from podplan.admission.refusals import Faults
from podplan.admission.validation.resources import check_requirements
from podplan.model import names
from podplan.model.documents import Json

PROTOCOLS = ("SCTP", "TCP", "UDP")
_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_PROBE_NUMBERS = ("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold")
_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc")
_VARIABLE_SOURCES = {
    "fieldRef": "fieldPath",
    "resourceFieldRef": "resource",
    "configMapKeyRef": "key",
    "secretKeyRef": "key",
}
_ALWAYS_THERE = {"name", "image", "resources", "imagePullPolicy", "terminationMessagePath", "terminationMessagePolicy"}


def check_containers(spec: Json, volumes: set[str], path: str, faults: Faults) -> None:
    seen: set[str] = set()
    if "containers" not in spec:
        faults.required(f"{path}.containers")
    for field in ("containers", "initContainers"):
        host_ports: set[str] = set()
        for index, container in enumerate(spec.get(field, ())):
            here = f"{path}.{field}[{index}]"
            _check_essentials(container, here, faults)
            if container["name"] in seen:
                faults.duplicate(f"{here}.name", container["name"])
            seen.add(container["name"])
            if "claims" in container["resources"]:
                _check_claims(container["resources"]["claims"], spec, f"{here}.resources.claims", faults)
            if not container.keys() <= _ALWAYS_THERE:
                is_init = field == "initContainers"  # these run one at a time, so their ports cannot clash
                _check_ports(container.get("ports", []), set() if is_init else host_ports, f"{here}.ports", faults)
                _check_environment(container.get("env", []), f"{here}.env", faults)
                _check_mounts(container.get("volumeMounts", []), volumes, f"{here}.volumeMounts", faults)
                _check_lifetime(container, here, faults, is_init=is_init)


def _check_essentials(container: Json, path: str, faults: Faults) -> None:
    if not container["name"]:
        faults.required(f"{path}.name")
    elif complaints := names.dns_label(container["name"]):
        faults.invalid(f"{path}.name", container["name"], *complaints)
    if "image" not in container:
        faults.required(f"{path}.image")
    for field, choices in (
        ("terminationMessagePolicy", ("File", "FallbackToLogsOnError")),
        ("imagePullPolicy", ("Always", "IfNotPresent", "Never")),
    ):
        if container[field] not in choices:
            faults.unsupported(f"{path}.{field}", container[field], choices)
    if container["resources"]:
        check_requirements(container["resources"], f"{path}.resources", faults)


def _check_claims(claims: list[Json], spec: Json, path: str, faults: Faults) -> None:
    declared = {claim["name"] for claim in spec.get("resourceClaims", ())}
    for index, claim in enumerate(claims):
        if not claim["name"]:
            faults.required(f"{path}[{index}]")
        elif claim["name"] not in declared:
            faults.not_found(f"{path}[{index}]", claim["name"])


def _check_ports(ports: list[Json], host_ports: set[str], path: str, faults: Faults) -> None:
    seen = set()
    for index, port in enumerate(ports):
        here = f"{path}[{index}]"
        if name := port.get("name"):
            faults.invalid(f"{here}.name", name, *names.port_name(name))
            if name in seen:
                faults.duplicate(f"{here}.name", name)
            seen.add(name)
        if port["containerPort"]:
            faults.invalid(f"{here}.containerPort", port["containerPort"], *names.port(port["containerPort"]))
        else:
            faults.required(f"{here}.containerPort")
        faults.check_choice(f"{here}.protocol", port["protocol"], PROTOCOLS)
        if number := port.get("hostPort"):
            faults.invalid(f"{here}.hostPort", number, *names.port(number))
            address = f"{port['protocol']}/{port.get('hostIP', '')}/{number}"
            if address in host_ports:
                faults.duplicate(f"{here}.hostPort", address)
            host_ports.add(address)


def _check_environment(variables: list[Json], path: str, faults: Faults) -> None:
    for index, variable in enumerate(variables):
        name = variable["name"]
        if not name:
            faults.required(f"{path}[{index}].name")
        elif "=" in name or not (name.isascii() and name.isprintable()):
            rule = "a valid environment variable name must consist only of printable ASCII characters other than '='"
            faults.invalid(f"{path}[{index}].name", name, rule)
        if "valueFrom" not in variable:
            continue
        here = f"{path}[{index}].valueFrom"
        for source, field in _VARIABLE_SOURCES.items():
            if source in variable["valueFrom"] and not variable["valueFrom"][source][field]:
                faults.required(f"{here}.{source}.{field}")
        if not variable["valueFrom"]:
            sources = "`fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`"
            faults.invalid(here, "", f"must specify one of: {sources}")
        elif "value" in variable:
            faults.invalid(here, "", "may not be specified when `value` is not empty")
        elif len(variable["valueFrom"]) > 1:
            faults.invalid(here, "", "may not have more than one field specified at a time")


def _check_mounts(mounts: list[Json], volumes: set[str], path: str, faults: Faults) -> None:
    seen = set()
    for index, mount in enumerate(mounts):
        here = f"{path}[{index}]"
        if not mount["name"]:
            faults.required(f"{here}.name")
        if mount["name"] not in volumes:
            faults.not_found(f"{here}.name", mount["name"])
        if not mount["mountPath"]:
            faults.required(f"{here}.mountPath")
        if mount["mountPath"] in seen:
            faults.invalid(f"{here}.mountPath", mount["mountPath"], "must be unique")
        seen.add(mount["mountPath"])


def _check_lifetime(container: Json, path: str, faults: Faults, *, is_init: bool) -> None:
    for field in ("lifecycle", *_PROBES):
        if field in container and is_init and container.get("restartPolicy") != "Always":
            faults.forbidden(f"{path}.{field}", "may not be set for init containers without restartPolicy=Always")
        elif field in container and field != "lifecycle":
            _check_probe(container[field], f"{path}.{field}", faults)


def _check_probe(probe: Json, path: str, faults: Faults) -> None:
    handlers = [handler for handler in _HANDLERS if handler in probe]
    if not handlers:
        faults.required(path, "must specify a handler type")
    elif handlers[0] != "exec":
        port = probe[handlers[0]]["port"]
        faults.invalid(f"{path}.{handlers[0]}.port", port, *names.port(port))
    elif "command" not in probe["exec"]:
        faults.required(f"{path}.exec.command")
    for surplus in handlers[1:]:
        faults.forbidden(f"{path}.{surplus}", "may not specify more than 1 handler type")
    faults.check_not_negative(probe, path, *_PROBE_NUMBERS)
    if probe["successThreshold"] != 1 and not path.endswith("readinessProbe"):
        faults.invalid(f"{path}.successThreshold", probe["successThreshold"], "must be 1")
