"""Validates names, labels, annotations, owner references and label selectors."""

from podplan.admission.refusals import FieldErrors
from podplan.model import names
from podplan.model.documents import Json

_MAX_ANNOTATION_BYTES = 256 * 1024


def check_metadata(metadata: Json, name_rule: names.NameRule, errors: FieldErrors) -> None:
    if "generateName" in metadata:
        prefix = metadata["generateName"]
        # A prefix may end in a dash, so kube-apiserver replaces its last two characters before it checks it.
        masked = prefix[:-2] + "a" if prefix[1:].endswith("-") else prefix
        errors.invalid("metadata.generateName", prefix, *name_rule(masked))
    if "name" not in metadata:
        errors.required("metadata.name", "name or generateName is required")
    elif messages := name_rule(metadata["name"]):
        errors.invalid("metadata.name", metadata["name"], *messages)
    if "namespace" in metadata and (messages := names.dns_label(metadata["namespace"])):
        errors.invalid("metadata.namespace", metadata["namespace"], *messages)
    check_labels_and_annotations(metadata, "metadata", errors)
    if "ownerReferences" in metadata:
        _check_owners(metadata["ownerReferences"], errors)
    for finalizer in metadata.get("finalizers", ()):
        errors.invalid("metadata.finalizers", finalizer, *names.qualified_name(finalizer))


def check_labels_and_annotations(metadata: Json, path: str, errors: FieldErrors) -> None:
    if "labels" in metadata:
        check_labels(metadata["labels"], f"{path}.labels", errors)
    if annotations := metadata.get("annotations"):
        for key in annotations:
            errors.invalid(f"{path}.annotations", key, *names.qualified_name(key.lower()))
        if len("".join([*annotations, *annotations.values()]).encode(errors="replace")) > _MAX_ANNOTATION_BYTES:
            errors.too_long(f"{path}.annotations", _MAX_ANNOTATION_BYTES)


def check_labels(labels: dict[str, str], path: str, errors: FieldErrors) -> None:
    for key, value in labels.items():
        if names.qualified_name(key) or names.label_value(value):
            errors.invalid(path, key, *names.qualified_name(key))
            errors.invalid(path, value, *names.label_value(value))


def _check_owners(owners: list[Json], errors: FieldErrors) -> None:
    path = "metadata.ownerReferences"
    for owner in owners:
        for field in ("apiVersion", "kind", "name", "uid"):
            if not owner[field]:
                detail = "version must not be empty" if field == "apiVersion" else "must not be empty"
                errors.invalid(f"{path}.{field}", "", detail)
    controllers = [f"{owner['kind']}/{owner['name']}" for owner in owners if owner.get("controller")]
    for other in list(dict.fromkeys(controllers))[1:]:
        found = f'Found "true" in references for {controllers[0]} and {other}'
        errors.invalid(path, owners, f"Only one reference can have Controller set to true. {found}")


def check_selector(selector: Json, path: str, errors: FieldErrors) -> None:
    if "matchLabels" in selector:
        check_labels(selector["matchLabels"], f"{path}.matchLabels", errors)
    for index, expression in enumerate(selector.get("matchExpressions", ())):
        here, operator = f"{path}.matchExpressions[{index}]", expression["operator"]
        if operator in ("In", "NotIn", "Exists", "DoesNotExist"):
            check_value_count(expression, here, errors)
        else:
            errors.invalid(f"{here}.operator", operator, "not a valid selector operator")
        errors.invalid(f"{here}.key", expression["key"], *names.qualified_name(expression["key"]))
        check_label_values(expression, here, errors)


def check_value_count(expression: Json, path: str, errors: FieldErrors) -> None:
    """Check that a selector requirement has values for In and NotIn, and none for Exists and DoesNotExist."""
    if expression["operator"] in ("In", "NotIn"):
        if "values" not in expression:
            errors.required(f"{path}.values", "must be specified when `operator` is 'In' or 'NotIn'")
    elif "values" in expression:
        errors.forbidden(f"{path}.values", "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")


def check_label_values(expression: Json, path: str, errors: FieldErrors) -> None:
    for index, value in enumerate(expression.get("values", ())):
        errors.invalid(f"{path}.values[{index}]", value, *names.label_value(value))
