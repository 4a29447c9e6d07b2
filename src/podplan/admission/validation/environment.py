"""Validates a container's env and envFrom."""

from podplan.admission.refusals import FieldErrors
from podplan.admission.validation import downward_api
from podplan.model import names
from podplan.model.documents import Json


def _variable_name(name: str) -> names.NameErrors:
    if "=" in name or not (name.isascii() and name.isprintable()):
        return ("a valid environment variable name must consist only of printable ASCII characters other than '='",)
    return ()


def check_environment(container: Json, path: str, errors: FieldErrors) -> None:
    for index, variable in enumerate(container.get("env", ())):
        errors.check_stated(f"{path}.env[{index}].name", variable["name"], _variable_name)
        if "valueFrom" in variable:
            _check_value_from(variable, f"{path}.env[{index}].valueFrom", errors)
    for index, source in enumerate(container.get("envFrom", ())):
        here = f"{path}.envFrom[{index}]"
        if prefix := source.get("prefix"):
            errors.invalid(f"{here}.prefix", prefix, *_variable_name(prefix))
        given = [field for field in ("configMapRef", "secretRef") if field in source]
        for field in given:
            errors.check_stated(f"{here}.{field}.name", source[field].get("name"), names.subdomain)
        if not given:
            errors.invalid(f"{path}.envFrom", "", "must specify one of: `configMapRef` or `secretRef`")
        elif len(given) > 1:
            errors.invalid(f"{path}.envFrom", "", "may not have more than one field specified at a time")


def _check_value_from(variable: Json, path: str, errors: FieldErrors) -> None:
    sources = variable["valueFrom"]
    if "fieldRef" in sources:
        downward_api.check_field_ref(sources["fieldRef"], downward_api.VARIABLE_FIELDS, f"{path}.fieldRef", errors)
    if "resourceFieldRef" in sources:
        downward_api.check_resource_ref(sources["resourceFieldRef"], f"{path}.resourceFieldRef", errors)
    for field in ("configMapKeyRef", "secretKeyRef"):
        if field in sources:
            name = sources[field].get("name", "")
            errors.invalid(f"{path}.{field}.name", name, *names.subdomain(name))
            errors.check_stated(f"{path}.{field}.key", sources[field].get("key"), names.config_key)
    if not sources:
        errors.invalid(
            path, "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`"
        )
    elif "value" in variable:
        errors.invalid(path, "", "may not be specified when `value` is not empty")
    elif len(sources) > 1:
        errors.invalid(path, "", "may not have more than one field specified at a time")
