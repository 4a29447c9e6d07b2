"""What a client asks before anything else: the version, and which groups and resources there are."""

from podplan.model.documents import Json
from podplan.model.schema import Resource
from podplan.model.versions import Version
from podplan.sandbox.catalog import Catalog

_SCHEMA_VERSION = Version(34, 3)


def git_version(version: Version) -> str:
    if version == Version(version.minor):
        version = _SCHEMA_VERSION if version.minor == _SCHEMA_VERSION.minor else Version(version.minor, 0)
    return f"v{version}"


def version_info(version: Version) -> Json:
    blank = dict.fromkeys(("gitCommit", "gitTreeState", "buildDate", "goVersion", "platform"), "")
    return {
        "major": "1",
        "minor": str(version.minor),
        "gitVersion": git_version(version),
        "compiler": "podplan",
    } | blank


def core_versions(host: str) -> Json:
    addresses = [{"clientCIDR": "0.0.0.0/0", "serverAddress": host}]
    return {"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": addresses}


def groups(catalog: Catalog) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for api_version in catalog.api_versions():
        group, _, version = api_version.rpartition("/")
        entry = {"groupVersion": api_version, "version": version}
        if group:
            found.setdefault(group, {"name": group, "versions": [], "preferredVersion": entry})["versions"].append(
                entry
            )
    return found


def _entries(resource: Resource) -> list[Json]:
    shared = {"namespaced": resource.namespaced}
    main = {"name": resource.plural, "singularName": resource.singular, "kind": resource.kind, "verbs": resource.verbs}
    optional = {"shortNames": resource.short_names, "categories": resource.categories}
    return [
        main | shared | {key: value for key, value in optional.items() if value},
        *(
            {"name": f"{resource.plural}/{sub.name}", "singularName": "", "kind": sub.kind, "verbs": sub.verbs}
            | shared
            | ({"group": sub.group, "version": sub.version} if sub.version else {})
            for sub in resource.subresources
        ),
    ]


def resource_list(api_version: str, resources: list[Resource]) -> Json:
    entries = [entry for resource in resources for entry in _entries(resource)]
    return {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": entries}
