"""Builders of the objects of dynamic resource allocation."""

from tests.manifests import manifest

API, DRIVER = "resource.k8s.io/v1", "gpu.example.com"


def selectors(*expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def model_is(name):
    return f'device.attributes["{DRIVER}"].model == "{name}"'


def device_class(name="gpu", *expressions, **spec):
    return manifest(API, "DeviceClass", name, spec={"selectors": selectors(*expressions), **spec})


def gpus(models, **fields):
    """Return the devices gpu-0, gpu-1 and so on, one for each word of `models`."""
    attributes = ({"model": {"string": model}} for model in models.split())
    return [{"name": f"gpu-{number}", "attributes": each, **fields} for number, each in enumerate(attributes)]


def resource_slice(pool, devices, name=None, slices=1, generation=1, **reach):
    """Return a slice for the node that its pool is named after, unless `reach` says otherwise."""
    stated = {"name": pool, "generation": generation, "resourceSliceCount": slices}
    spec = {"driver": DRIVER, "pool": stated, "devices": devices, **(reach or {"nodeName": pool})}
    return manifest(API, "ResourceSlice", name or pool, spec=spec)


def request(count=1, where=None, name="gpu", **details):
    details = {"deviceClassName": "gpu"} | details
    if "allocationMode" not in details:
        details["count"] = count
    if where:
        details["selectors"] = selectors(where)
    return {"name": name, "exactly": details}


def first_available(*requests):
    subrequests = [each["exactly"] | {"name": f"choice-{rank}"} for rank, each in enumerate(requests)]
    return {"name": "gpu", "firstAvailable": subrequests}


def _claim_spec(requests, constraints):
    return {"devices": {"requests": list(requests) or [request()], "constraints": list(constraints)}}


def device_claim(name, *requests, constraints=()):
    return manifest(API, "ResourceClaim", name, spec=_claim_spec(requests, constraints))


def claim_template(name, *requests, constraints=()):
    return manifest(API, "ResourceClaimTemplate", name, spec={"spec": _claim_spec(requests, constraints)})


def own(template):
    """Return `resourceClaims` for a claim of each pod's own."""
    return [{"name": "gpu", "resourceClaimTemplateName": template}]


def shared(claim):
    return [{"name": "gpu", "resourceClaimName": claim}]


def taint_rule(name, effect, api_version="resource.k8s.io/v1alpha3", **selector):
    spec = {"deviceSelector": selector, "taint": {"key": "hot", "effect": effect}}
    return manifest(api_version, "DeviceTaintRule", name, spec=spec)
