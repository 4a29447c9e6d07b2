"""A list is refused if it shows that some of its pages are missing, and read if they are all there."""

import gzip
import io
import itertools
import sys

import pytest

from tests.readers.samples import NODE, as_json, as_yaml, listed, refusal

NODES = [NODE | {"metadata": {"name": f"node-{number}"}} for number in range(5)]


def page(start, end, *, counted=True, kind="NodeList", version="42"):
    """Return a page as the API server sends it: its metadata comes first, and its items state no type."""
    metadata = {"resourceVersion": version}
    if end < len(NODES):
        metadata["continue"] = f"token-{end}"
        if counted:
            metadata["remainingItemCount"] = len(NODES) - end
    items = [{"metadata": node["metadata"], "status": node["status"]} for node in NODES[start:end]]
    return {"kind": kind, "apiVersion": "v1", "metadata": metadata, "items": items}


def sorted_keys(document):
    return dict(sorted(document.items()))


FIRST_PAGES = {
    "JSON, metadata first": as_json(page(0, 2)),
    "JSON, metadata last": as_json(sorted_keys(page(0, 2))),
    "JSON after an object": as_json(NODE) + as_json(page(0, 2)),
    "JSON in an array": as_json([page(0, 2)]),
    "JSON in a List": as_json(listed([page(0, 2)])),
    "YAML": as_yaml(page(0, 2)),
    "List": as_yaml(listed(NODES[:2]) | {"metadata": {"continue": "abc", "remainingItemCount": 3}}),
    "a count alone": as_json(page(0, 2) | {"metadata": {"remainingItemCount": 3}}),
}


@pytest.mark.parametrize("form", FIRST_PAGES)
def test_one_page_is_refused_with_its_line_and_what_to_run(read, saved, form):
    text = FIRST_PAGES[form]
    path = saved(text)
    error = refusal(read, path)
    assert error.origin == (str(path), text.count("\n", 0, text.index("remainingItemCount")) + 1)
    assert "one page of a list, with 3 more items" in error.cause
    assert "kubectl get nodes,pods -A -o json" in error.cause


def test_one_page_is_refused_from_any_source(read, saved, tmp_path, monkeypatch):
    packed = gzip.compress(as_json(page(0, 2, counted=False)).encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    saved(as_yaml(NODE), "a.yaml")
    for source in (saved(packed, "b.json.gz"), tmp_path, "-", page(0, 0, counted=False)):
        assert "one page of a list" in refusal(read, source).cause


@pytest.mark.parametrize("counted", [True, False])
def test_all_pages_together_are_read_in_any_order(read, saved, counted):
    pages = [page(start, end, counted=counted) for start, end in ((0, 2), (2, 4), (4, 5))]
    assert read(saved("".join(map(as_json, pages)))) == read(saved(as_yaml(*pages))) == NODES
    for order in itertools.permutations(pages):
        assert sorted(read(*order), key=lambda node: node["metadata"]["name"]) == NODES


@pytest.mark.parametrize(
    "pages",
    [
        pytest.param([page(0, 2), page(2, 4)], id="no last page"),
        pytest.param([page(0, 2), page(4, 5)], id="no middle page"),
        pytest.param([page(0, 2), page(0, 2)], id="one page twice"),
        pytest.param([page(0, 2), page(2, 5, version="43")], id="a page of another listing"),
        pytest.param([page(0, 2), page(2, 5, kind="NamespaceList")], id="a page of another kind"),
        pytest.param([page(0, 2, counted=False), page(2, 4, counted=False)], id="no counts, and no last page"),
        pytest.param([page(0, 2, counted=False, version=""), page(2, 5, version="")], id="nothing ties them"),
    ],
)
def test_pages_that_do_not_add_up_are_refused(read, pages):
    assert "the next page is missing" in refusal(read, *pages).cause


@pytest.mark.parametrize("metadata", [{"continue": ""}, {"continue": None, "remainingItemCount": 0}, None, "odd"])
def test_a_list_with_nothing_to_follow_is_whole(read, metadata):
    assert read(listed(NODES) | {"metadata": metadata}) == NODES
