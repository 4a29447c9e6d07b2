"""Names, labels, annotations, owners and label selectors."""

from podplan.admission.refusals import Faults
from podplan.model import names
from podplan.model.documents import Json

_MAX_ANNOTATION_BYTES = 256 * 1024


def check_metadata(metadata: Json, name_rule: names.NameRule, faults: Faults) -> None:
    if "generateName" in metadata:
        prefix = metadata["generateName"]
        faults.invalid(
            "metadata.generateName", prefix, *name_rule(prefix[:-2] + "a" if prefix[1:].endswith("-") else prefix)
        )
    if "name" not in metadata:
        faults.required("metadata.name", "name or generateName is required")
    elif complaints := name_rule(metadata["name"]):
        faults.invalid("metadata.name", metadata["name"], *complaints)
    if "namespace" in metadata and (complaints := names.dns_label(metadata["namespace"])):
        faults.invalid("metadata.namespace", metadata["namespace"], *complaints)
    check_labels_and_annotations(metadata, "metadata", faults)
    if "ownerReferences" in metadata:
        _check_owners(metadata["ownerReferences"], faults)
    for finalizer in metadata.get("finalizers", ()):
        faults.invalid("metadata.finalizers", finalizer, *names.qualified_name(finalizer))


def check_labels_and_annotations(metadata: Json, path: str, faults: Faults) -> None:
    if "labels" in metadata:
        check_labels(metadata["labels"], f"{path}.labels", faults)
    if annotations := metadata.get("annotations"):
        for key in annotations:
            if complaints := names.qualified_name(key.lower()):
                faults.invalid(f"{path}.annotations", key, *complaints)
        if len("".join([*annotations, *annotations.values()]).encode(errors="replace")) > _MAX_ANNOTATION_BYTES:
            faults.too_long(f"{path}.annotations", _MAX_ANNOTATION_BYTES)


def check_labels(labels: dict[str, str], path: str, faults: Faults) -> None:
    for key, value in labels.items():
        if names.qualified_name(key) or names.label_value(value):
            faults.invalid(path, key, *names.qualified_name(key))
            faults.invalid(path, value, *names.label_value(value))


def _check_owners(owners: list[Json], faults: Faults) -> None:
    path = "metadata.ownerReferences"
    for owner in owners:
        for field in ("apiVersion", "kind", "name", "uid"):
            if not owner[field]:
                faults.invalid(f"{path}.{field}", "", "version " * (field == "apiVersion") + "must not be empty")
    controllers = [f"{owner['kind']}/{owner['name']}" for owner in owners if owner.get("controller")]
    for other in list(dict.fromkeys(controllers))[1:]:
        found = f'Found "true" in references for {controllers[0]} and {other}'
        faults.invalid(path, owners, f"Only one reference can have Controller set to true. {found}")


def check_selector(selector: Json, path: str, faults: Faults) -> None:
    if "matchLabels" in selector:
        check_labels(selector["matchLabels"], f"{path}.matchLabels", faults)
    for index, expression in enumerate(selector.get("matchExpressions", ())):
        here, operator = f"{path}.matchExpressions[{index}]", expression["operator"]
        if operator in ("In", "NotIn", "Exists", "DoesNotExist"):
            check_value_count(expression, here, faults)
        else:
            faults.invalid(f"{here}.operator", operator, "not a valid selector operator")
        faults.invalid(f"{here}.key", expression["key"], *names.qualified_name(expression["key"]))
        check_label_values(expression, here, faults)


def check_value_count(expression: Json, path: str, faults: Faults) -> None:
    if expression["operator"] in ("In", "NotIn"):
        if "values" not in expression:
            faults.required(f"{path}.values", "must be specified when `operator` is 'In' or 'NotIn'")
    elif "values" in expression:
        faults.forbidden(f"{path}.values", "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")


def check_label_values(expression: Json, path: str, faults: Faults) -> None:
    for index, value in enumerate(expression.get("values", ())):
        if complaints := names.label_value(value):
            faults.invalid(f"{path}.values[{index}]", value, *complaints)
