"""`check`'s rules about failures, on an operator's resource."""

import json

import pytest

from tests.manifests import ZONE, listing, zoned
from tests.operators import resources as r


@pytest.mark.parametrize(("selector", "rules"), [({}, []), ({ZONE: "a"}, ["outage"])])
@pytest.mark.parametrize("build", [r.postgres, r.prometheus])
def test_replicas_that_share_a_zone_are_an_outage(podplan_cli, tmp_path, build, selector, rules):
    affinity = {"topologyKey": ZONE, "nodeSelector": selector}
    document = build(affinity=affinity) if build is r.postgres else build(count=4, cpu="3", nodeSelector=selector)
    path = tmp_path / "chart.json"
    path.write_text(json.dumps(document))
    cluster = json.dumps(listing(*zoned("ab", 3), r.CLASS))
    result = podplan_cli("check", "-c", "-", "-f", str(path), "--rules", "outage", "-o", "json", stdin=cluster)
    assert [finding["rule"] for finding in result.json()["findings"]] == rules
