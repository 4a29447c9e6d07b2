"""The live scheduler binds pods one by one, so it leaves a pod of any kind of group Pending."""

import pytest

from podplan.live.scheduler.unsupported import why_unsupported
from tests.admission.views import View, typed
from tests.manifests import pod


@pytest.mark.parametrize(
    "fields",
    [
        {"labels": {"scheduling.x-k8s.io/pod-group": "train"}},
        {"metadata": {"annotations": {"scheduling.k8s.io/group-name": "train"}}},
        {"schedulingGroup": {"podGroupName": "train"}},
        {"workloadRef": {"name": "train", "podGroup": "workers"}},
    ],
)
def test_a_pod_of_a_group_is_refused(fields):
    assert "gang scheduling" in why_unsupported(View(), typed(pod("p", schedulerName="podplan", **fields)))


def test_a_toleration_that_compares_numbers_is_scheduled():
    tolerating = pod("p", tolerations=[{"key": "sla", "operator": "Gt", "value": "9"}])
    assert why_unsupported(View(), typed(tolerating)) is None
