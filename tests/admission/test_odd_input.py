"""Whatever is put wherever in an object or a patch, the answer is a result or an ApiError."""

import contextlib
import copy
import random

import pytest

from podplan.admission import patches
from podplan.admission.write import admit, complete
from podplan.model import schema
from podplan.model.errors import ApiError
from tests.admission.views import View, create, typed
from tests.admission.writes import PATCHES, read_cases

ODD = [None, "", "x", "0", "5%", "1e99", "²", 0, -1, 2**70, 0.5, float("nan"), True, [], [None], [[]], ["x"], [{}], {}]
ODD += [{"name": None}, {"$patch": "delete"}, [{"$patch": "replace"}], {"$retainKeys": 1}, {"$setElementOrder/x": [1]}]
CASES = read_cases()
OBJECTS = [case["object"] for case in CASES if case["name"].startswith("defaults-")]


def holders(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from holders(item)


def spoilt(document, chance, fixed=()):
    document = copy.deepcopy(document)
    places = [(h, key) for h in holders(document) for key in (h if isinstance(h, dict) else range(len(h)))]
    holder, key = chance.choice([(h, key) for h, key in places if not (h is document and key in fixed)])
    holder[key] = copy.deepcopy(chance.choice(ODD))
    return document


@pytest.mark.parametrize("sound", OBJECTS, ids=lambda document: document["kind"])
def test_spoilt_objects(sound):
    chance, view = random.Random(1), View()
    old = create(sound, view)
    for _ in range(100):
        document = spoilt(old, chance, fixed=("apiVersion", "kind"))
        complete(document, view)
        for options in ({}, {"old": old}):
            with contextlib.suppress(ApiError):
                assert typed(admit(document, view, **options)).kind == sound["kind"]
        with contextlib.suppress(ApiError):
            admit(old, view, old=document)
        with contextlib.suppress(ApiError):
            patches.three_way_merge(old, spoilt(sound, chance), document)


@pytest.mark.parametrize("kind", PATCHES)
def test_spoilt_patches(kind):
    chance, patch = random.Random(1), PATCHES[kind][1]
    for case in [case for case in CASES if kind in case] * 20:
        document = copy.deepcopy(case["object"])
        for body in (spoilt(case[kind], chance), chance.choice(ODD)):
            with contextlib.suppress(ApiError):
                assert isinstance(patch(document, body), dict)
        assert document == case["object"]


@pytest.mark.parametrize("resource", schema.resources(), ids=lambda resource: resource.qualified)
def test_an_object_of_any_kind_with_only_a_name(resource):
    bare = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": "a"}}
    with contextlib.suppress(ApiError):
        assert create(bare, View())["metadata"]["name"] == "a"


def test_a_custom_kind_takes_no_strategic_patch_and_applies_as_plain_json():
    head = {"apiVersion": "a.io/v1", "kind": "Pool"}
    with pytest.raises(ApiError, match="unknown format"):
        patches.strategic_patch(head, {})
    live, last = head | {"spec": {"a": 1, "b": 2, "c": [1]}}, head | {"spec": {"a": 1}}
    assert patches.three_way_merge(live, last, head | {"spec": {"c": [2]}}) == head | {"spec": {"b": 2, "c": [2]}}
