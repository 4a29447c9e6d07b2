"""deploy/reader.yaml, against the table of kinds."""

from pathlib import Path

import yaml

from podplan.model import kinds

ROLE = Path(__file__).parents[2] / "deploy" / "reader.yaml"


def test_the_role_may_list_exactly_the_kinds_that_podplan_reads():
    rules = [rule for rule in yaml.safe_load(ROLE.read_text())["rules"] if "list" in rule["verbs"]]
    allowed = {(group, plural) for rule in rules for group in rule["apiGroups"] for plural in rule["resources"]}
    read = (*kinds.BUILT_IN, *kinds.OPTIONAL, *kinds.WEBHOOKS, kinds.EVENT)
    assert allowed == {(kind.group, kind.plural) for kind in read}
