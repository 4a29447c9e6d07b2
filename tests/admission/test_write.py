"""What podplan's admission does that kube-apiserver has no occasion to: partial dumps, advice and other versions."""

import copy

import pytest

from podplan.admission.write import admit, admit_template, complete
from podplan.model.errors import ApiError
from podplan.model.policies import PriorityClass, RuntimeClass
from tests.admission.views import View
from tests.manifests import pod, priority_class

SPREAD = {
    "maxSkew": 1,
    "topologyKey": "zone",
    "whenUnsatisfiable": "DoNotSchedule",
    "labelSelector": {"matchLabels": {"app": "web"}},
    "matchLabelKeys": ["rev"],
}
LABELS = {"app": "web", "rev": "7"}


def refusal(document, view=None, **options):
    with pytest.raises(ApiError) as raised:
        admit(document, view or View(), **options)
    return raised.value


def warned(view):
    return [str(caveat) for caveat in view.warnings.grouped()]


def test_a_hand_written_pod_gets_the_app_armor_profile_that_its_annotation_names():
    annotations = {"container.apparmor.security.beta.kubernetes.io/app": "unconfined"}
    (container,) = complete(pod("default/web", metadata={"annotations": annotations}), View())["spec"]["containers"]
    assert container["securityContext"] == {"appArmorProfile": {"type": "Unconfined"}}


def test_causes_give_the_full_path_of_every_wrong_type():
    error = refusal(
        pod(
            "default/web", cpu=None, tolerations=[{"key": "a"}, {"key": "b", "value": True}], nodeSelector={"a.io/n": 1}
        )
    )
    assert [cause.field for cause in error.causes] == ["spec.tolerations[1].value", "spec.nodeSelector.a.io/n"]


def test_an_unknown_field_is_given_its_nearest_known_one():
    assert str(refusal(pod("default/web", cpu=None, toleration=[]))).endswith(
        '"spec.toleration" (did you mean "tolerations"?)'
    )
    assert str(refusal(pod("default/web", cpu=None, nodeAffinity={}))).endswith(
        '(did you mean "affinity.nodeAffinity"?)'
    )
    assert refusal(pod("default/web", cpu=None, colour="red")).message.endswith('unknown field "spec.colour"')


@pytest.mark.parametrize(("version", "strict"), [("1.34", False), ("1.37", True)])
def test_an_unknown_field_can_be_dropped_with_a_warning(version, strict):
    view = View(version=version)
    assert "colour" not in admit(pod("default/web", cpu=None, colour="red"), view, strict=strict)["spec"]
    assert warned(view) == ['unknown field "spec.colour" is ignored (Pod/web)']
    assert refusal(pod("default/web", cpu=None, hostNetwork="yes"), view, strict=strict).code == 400


def test_an_update_keeps_what_the_dump_had_though_it_would_be_refused_as_new():
    view = View()
    old = complete(
        pod("default/web", cpu=None, colour="red", tolerations=[{"key": "a", "operator": "Gt", "value": "1"}]), view
    )
    labelled = admit(old | {"metadata": old["metadata"] | {"labels": LABELS}}, view, old=old)
    assert (labelled["spec"], labelled["metadata"]["labels"]) == (old["spec"], LABELS)
    error = refusal(old | {"metadata": old["metadata"] | {"labels": {"a b": ""}}}, old=old)
    assert [cause.field for cause in error.causes] == ["metadata.labels"]


@pytest.mark.parametrize(
    ("api_version", "kind", "advice"),
    [
        ("extensions/v1beta1", "Deployment", ": use apiVersion apps/v1"),
        ("v1", "Deployment", ": use apiVersion apps/v1"),
        ("policy/v1beta1", "PodDisruptionBudget", ": use apiVersion policy/v1"),
        ("autoscaling/v2beta2", "HorizontalPodAutoscaler", ": use apiVersion autoscaling/v2"),
        ("apps/v1", "Deploymnet", ' (did you mean "Deployment"?)'),
    ],
)
def test_a_removed_version_or_misspelt_kind_is_refused(api_version, kind, advice):
    error = refusal({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}})
    assert error.message == f'no matches for kind "{kind}" in version "{api_version}"{advice}'


def test_a_custom_kind_has_only_its_metadata_checked():
    service = {
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {"name": "a"},
        "spec": {"x": None},
    }
    assert admit(service, View()) == service
    assert refusal(service | {"metadata": {"name": "A"}}).causes[0].field == "metadata.name"
    assert refusal(service | {"metadata": {"name": "a", "label": {}}}).causes[0].field == "metadata.label"


def test_a_partial_dump_lends_its_recorded_priority():
    view = View(unknown=[PriorityClass], priorities={"batch": (-5, "Never")})
    spec = admit(pod("default/web", cpu=None, priorityClassName="batch"), view)["spec"]
    assert (spec["priority"], spec["preemptionPolicy"], warned(view)) == (-5, "Never", [])
    assert (
        admit_template(pod("default/web", cpu=None, priorityClassName="other", priority=9), view)["spec"]["priority"]
        == 9
    )
    assert admit(pod("default/web", cpu=None, priorityClassName="other"), view)["spec"]["priority"] == 0
    assert "PriorityClass" in warned(view)[0]


def test_a_partial_dump_does_not_refuse_a_runtime_class():
    view = View(unknown=[RuntimeClass])
    assert admit(pod("default/web", cpu=None, runtimeClassName="kata", overhead={"cpu": 1}), view)["spec"][
        "overhead"
    ] == {"cpu": "1"}
    assert "RuntimeClass" in warned(view)[0]


@pytest.mark.parametrize("assumed", [True, False])
def test_extended_resources_are_tolerated_where_that_is_assumed(assumed):
    gpu = pod(
        "default/web",
        containers=[{"name": "a", "image": "a", "resources": {"limits": {"nvidia.com/gpu": 1, "cpu": 1}}}],
    )
    tolerations = admit(gpu, View(extended_resource_toleration=assumed))["spec"]["tolerations"]
    assert tolerations[2:] == [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}] * assumed


def test_before_1_34_pod_level_resources_are_dropped_and_spread_keys_are_left_to_the_scheduler():
    sent = pod("default/web", LABELS, cpu=None, resources={"limits": {"cpu": 1}}, topologySpreadConstraints=[SPREAD])
    spec = admit(sent, View(version="1.33"))["spec"]
    assert "resources" not in spec
    assert spec["topologySpreadConstraints"] == [SPREAD]


def test_from_1_35_a_pod_made_on_a_node_takes_its_zone():
    zone = {"topology.kubernetes.io/zone": "a"}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n", "labels": zone | {"pool": "b"}}}
    assert admit(pod("default/web", cpu=None, nodeName="n"), View(node, version="1.35"))["metadata"]["labels"] == zone
    assert "labels" not in admit(pod("default/web", cpu=None, nodeName="n"), View(node))["metadata"]


def test_a_copy_of_an_admitted_pod_is_admitted_unchanged():
    view = View(priority_class("usual", 7, globalDefault=True))
    admitted = admit(pod("default/web", LABELS, cpu=None, topologySpreadConstraints=[SPREAD]), view)
    assert admit_template(admitted, view) == admitted


def test_parts_that_yaml_anchors_share_are_admitted_apart():
    sent = pod("default/web", LABELS, cpu=None, topologySpreadConstraints=[SPREAD, SPREAD | {"topologyKey": "host"}])
    untouched = copy.deepcopy(sent)
    for constraint in admit(sent, View())["spec"]["topologySpreadConstraints"]:
        assert constraint["labelSelector"]["matchExpressions"] == [{"key": "rev", "operator": "In", "values": ["7"]}]
    assert sent == untouched


def test_completing_keeps_what_is_recorded_and_skips_limits_and_validation():
    limits = {"limits": [{"type": "Container", "default": {"cpu": 1}}]}
    limit_range = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "a"}, "spec": limits}
    view = View(priority_class("batch", 5), limit_range)
    assert complete(pod("default/web", cpu=None, priorityClassName="batch"), view)["spec"]["priority"] == 5
    sketch = pod(
        "default/web",
        LABELS,
        priorityClassName="batch",
        priority=9,
        containers=[{}],
        topologySpreadConstraints=[SPREAD],
    )
    completed = complete(sketch, view)
    spec = completed["spec"]
    assert (spec["priority"], spec["containers"][0]["resources"], len(spec["tolerations"])) == (9, {}, 2)
    assert len(spec["topologySpreadConstraints"][0]["labelSelector"]["matchExpressions"]) == 1
    assert complete(completed, view) == completed
