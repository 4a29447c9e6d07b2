"""Validates containers: names, images, ports, probes and lifecycle hooks."""

from podplan.admission.refusals import FieldErrors
from podplan.admission.validation.environment import check_environment
from podplan.admission.validation.resources import check_requirements
from podplan.admission.validation.security_context import check_security_context
from podplan.admission.validation.volumes import check_mounts
from podplan.model import names
from podplan.model.documents import Json

PROTOCOLS = ("SCTP", "TCP", "UDP")
_MESSAGE_POLICIES = ("File", "FallbackToLogsOnError")
_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_PROBE_NUMBERS = ("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold")
_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc", "sleep")
_COMMON_FIELDS = {"name", "image", "resources", "imagePullPolicy", "terminationMessagePath", "terminationMessagePolicy"}


def check_containers(spec: Json, volumes: dict[str, Json], path: str, errors: FieldErrors) -> None:
    """Validate a pod spec's containers and init containers. `volumes` holds the volumes that they may mount."""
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
                check_environment(container, here, errors)
                check_mounts(container, volumes, here, errors)
                _check_resize_policy(container.get("resizePolicy", []), spec, f"{here}.resizePolicy", errors)
                _check_probes_and_hooks(container, spec, here, errors, is_init=is_init)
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


def _check_resize_policy(policies: list[Json], spec: Json, path: str, errors: FieldErrors) -> None:
    seen: set[str] = set()
    for index, policy in enumerate(policies):
        errors.check_unique(f"{path}[{index}]", policy["resourceName"], seen)
        errors.check_stated_choice(path, policy["resourceName"], ("cpu", "memory"))
        errors.check_stated_choice(path, policy["restartPolicy"], ("NotRequired", "RestartContainer"))
        if spec["restartPolicy"] == "Never" and policy["restartPolicy"] != "NotRequired":
            errors.invalid(path, policy["restartPolicy"], "must be 'NotRequired' when `restartPolicy` is 'Never'")


def _check_probes_and_hooks(container: Json, spec: Json, path: str, errors: FieldErrors, *, is_init: bool) -> None:
    for field in ("lifecycle", *_PROBES):
        if field in container and is_init and container.get("restartPolicy") != "Always":
            errors.forbidden(f"{path}.{field}", "may not be set for init containers without restartPolicy=Always")
        elif field in container and field != "lifecycle":
            _check_probe(container[field], f"{path}.{field}", errors)
    for hook in ("postStart", "preStop"):
        if hook in container.get("lifecycle", {}):
            handler, here = container["lifecycle"][hook], f"{path}.lifecycle.{hook}"
            _check_handler(handler, here, errors)
            if "sleep" in handler:
                _check_sleep(handler["sleep"]["seconds"], spec, f"{here}.sleep", errors)


def _check_sleep(seconds: int, spec: Json, path: str, errors: FieldErrors) -> None:
    grace = spec["terminationGracePeriodSeconds"]
    least, words = 0, "non-negative"
    if errors.behaviours and not errors.behaviours.zero_sleep_allowed:
        least, words = 1, "greater than 0"
    if not least <= seconds <= grace:
        errors.invalid(path, seconds, f"must be {words} and less than terminationGracePeriodSeconds ({grace})")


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
        for header in action.get("httpHeaders", ()):
            errors.invalid(f"{path}.httpGet.httpHeaders", header["name"], *names.header_name(header["name"]))
    for extra in handlers[1:]:
        errors.forbidden(f"{path}.{extra}", "may not specify more than 1 handler type")


def _check_probe(probe: Json, path: str, errors: FieldErrors) -> None:
    _check_handler(probe, path, errors)
    errors.check_not_negative(probe, path, *_PROBE_NUMBERS)
    grace = probe.get("terminationGracePeriodSeconds")
    if grace is not None and grace <= 0:
        errors.invalid(f"{path}.terminationGracePeriodSeconds", grace, "must be greater than 0")
    if grace is not None and path.endswith("readinessProbe"):
        errors.invalid(f"{path}.terminationGracePeriodSeconds", grace, "must not be set for readinessProbes")
    if probe["successThreshold"] != 1 and not path.endswith("readinessProbe"):
        errors.invalid(f"{path}.successThreshold", probe["successThreshold"], "must be 1")
