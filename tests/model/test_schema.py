import pytest

from podplan.model import schema


@pytest.mark.parametrize(
    ("word", "api_version", "kind"),
    [
        ("po", "v1", "Pod"),
        ("Pod", "v1", "Pod"),
        ("pods.v1.", "v1", "Pod"),
        ("deploy", "apps/v1", "Deployment"),
        ("deploy.apps", "apps/v1", "Deployment"),
        ("deployments.v1.apps", "apps/v1", "Deployment"),
        ("Deployment.apps", "apps/v1", "Deployment"),
        ("events", "v1", "Event"),
        ("events.events.k8s.io", "events.k8s.io/v1", "Event"),
        ("hpa", "autoscaling/v2", "HorizontalPodAutoscaler"),
        ("hpa.v1.autoscaling", "autoscaling/v1", "HorizontalPodAutoscaler"),
        ("storageclass.storage", "storage.k8s.io/v1", "StorageClass"),
    ],
)
def test_words_resolve_as_in_kubectl(word, api_version, kind):
    assert schema.resource_named(word) is schema.resource_for(api_version, kind) is not None


@pytest.mark.parametrize("word", ["", "deploys", "pods.apps", "deployments.v2.apps", "rollouts"])
def test_unknown_words(word):
    assert schema.resource_named(word) is None


def test_a_resource_has_the_facts_of_discovery():
    deployments = schema.resource_for("apps/v1", "Deployment")
    assert (deployments.qualified, deployments.group_kind) == ("deployments.apps", "Deployment.apps")
    assert deployments.namespaced
    assert [(sub.name, sub.kind) for sub in deployments.subresources] == [("scale", "Scale"), ("status", "Deployment")]
    assert not schema.resource_for("v1", "Node").namespaced
    assert schema.resource_for("apps/v1beta1", "Deployment") is None


def test_fields_have_merge_keys_and_know_a_zero_from_an_absence():
    spec = schema.definition("io.k8s.api.core.v1.PodSpec").fields
    assert (spec["volumes"].merge_key, spec["volumes"].patch_strategy) == ("name", "merge,retainKeys")
    assert spec["tolerations"].patch_strategy == ""
    assert spec["hostNetwork"].omit_zero
    assert not spec["terminationGracePeriodSeconds"].omit_zero


def test_every_type_that_is_named_is_defined():
    names = set(schema.definition_names())
    used = {field.type for name in names for field in schema.definition(name).fields.values()}
    used |= {resource.type for resource in schema.resources()}
    bare = {name.replace(schema.MAP_OF, "").replace(schema.LIST_OF, "") for name in used}
    assert bare - names == {"string", "byte", "boolean", "int32", "int64", "double"}
