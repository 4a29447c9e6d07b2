"""Validates Services, whose selectors decide the default spreading of pods."""

from podplan.admission.refusals import FieldErrors, go_struct
from podplan.admission.validation.containers import PROTOCOLS
from podplan.admission.validation.metadata import check_labels
from podplan.model import names
from podplan.model.documents import Json

_TYPES = ("ClusterIP", "ExternalName", "LoadBalancer", "NodePort")


def check_service(service: Json, old: Json | None, errors: FieldErrors) -> None:
    spec = service["spec"]
    ports = spec.get("ports", [])
    if spec["type"] == "ExternalName":
        errors.check_required(spec, "spec", "externalName")
    elif not ports and spec.get("clusterIP") != "None":
        errors.required("spec.ports")
    seen: set[str] = set()
    for index, port in enumerate(ports):
        here = f"spec.ports[{index}]"
        if name := port.get("name"):
            errors.invalid(f"{here}.name", name, *names.dns_label(name))
            errors.check_unique(f"{here}.name", name, seen)
        elif len(ports) > 1:
            errors.required(f"{here}.name")
        errors.invalid(f"{here}.port", port["port"], *names.port(port["port"]))
        errors.check_choice(f"{here}.protocol", port["protocol"], PROTOCOLS)
        errors.invalid(f"{here}.targetPort", port["targetPort"], *names.port(port["targetPort"]))
        if "nodePort" in port and spec["type"] == "ClusterIP":
            errors.forbidden(f"{here}.nodePort", "may not be used when `type` is 'ClusterIP'")
    addresses = [{"protocol": port["protocol"], "port": port["port"]} for port in ports]
    for index, address in enumerate(addresses):
        if address in addresses[:index]:
            shown = go_struct(address, name="", protocol="", appProtocol=None, port=0, targetPort=0, nodePort=0)
            errors.duplicate(f"spec.ports[{index}]", shown)
    check_labels(spec.get("selector", {}), "spec.selector", errors)
    errors.check_choice("spec.sessionAffinity", spec["sessionAffinity"], ("ClientIP", "None"))
    errors.check_choice("spec.type", spec["type"], _TYPES)
    if old and "clusterIP" in spec and old["spec"].get("clusterIP") not in (None, spec["clusterIP"]):
        errors.invalid("spec.clusterIPs[0]", [spec["clusterIP"]], "may not change once set")
