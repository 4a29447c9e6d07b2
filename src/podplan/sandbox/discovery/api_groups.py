"""The documents at `/version`, `/api` and `/apis`, which a client reads before anything else."""

from collections.abc import Iterator

from podplan.model.documents import Json
from podplan.model.schema import Resource
from podplan.model.versions import Version
from podplan.printers.presentation import git_version
from podplan.sandbox.discovery.catalog import ResourceCatalog
from podplan.sandbox.responses import without_empty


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


def groups(catalog: ResourceCatalog) -> dict[str, Json]:
    """Return each APIGroup but the core one, by name."""
    found: dict[str, Json] = {}
    for api_version in catalog.api_versions():
        name, _, version = api_version.rpartition("/")
        if name:
            entry = {"groupVersion": api_version, "version": version}
            group = found.setdefault(name, {"name": name, "versions": [], "preferredVersion": entry})
            group["versions"].append(entry)
    return found


def _entries(resource: Resource) -> Iterator[Json]:
    """Yield the APIResource of the resource, and of each of its subresources."""
    main = {"name": resource.plural, "singularName": resource.singular, "kind": resource.kind, "verbs": resource.verbs}
    optional = {"shortNames": resource.short_names, "categories": resource.categories}
    yield main | {"namespaced": resource.namespaced} | without_empty(optional)
    for sub in resource.subresources:
        entry: Json = {
            "name": f"{resource.plural}/{sub.name}",
            "singularName": "",
            "kind": sub.kind,
            "verbs": sub.verbs,
        }
        if sub.version:
            entry |= {"group": sub.group, "version": sub.version}
        yield entry | {"namespaced": resource.namespaced}


def resource_list(api_version: str, resources: list[Resource]) -> Json:
    entries = [entry for resource in resources for entry in _entries(resource)]
    return {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": entries}
