"""Validates Nodes."""

from podplan.admission.refusals import FieldErrors, go_struct
from podplan.admission.validation.resources import check_amount
from podplan.model import names
from podplan.model.documents import Json
from podplan.model.taints import EFFECTS


def check_node(node: Json, old: Json | None, errors: FieldErrors) -> None:
    seen = set()
    for index, taint in enumerate(node["spec"].get("taints", ())):
        # kube-apiserver does say `metadata`: taints were once an annotation.
        here, key, value, effect = f"metadata.taints[{index}]", taint["key"], taint.get("value", ""), taint["effect"]
        errors.invalid(f"{here}.key", key, *names.qualified_name(key))
        if messages := names.label_value(value):
            errors.invalid(f"{here}.value", value, ";".join(messages))
        errors.check_stated_choice(f"{here}.effect", effect, EFFECTS)
        if (key, effect) in seen:
            shown = go_struct(taint, key="", value="", effect="", timeAdded=None)
            errors.duplicate(here, shown, "taints must be unique by key and effect pair")
        seen.add((key, effect))
    for field in ("capacity", "allocatable"):
        for name, size in node.get("status", {}).get(field, {}).items():
            check_amount(name, size, f"status.{field}.{name}", errors)
    if old and old["spec"].get("providerID") not in (None, node["spec"].get("providerID")):
        errors.forbidden("spec.providerID", 'node updates may not change providerID except from "" to valid')
