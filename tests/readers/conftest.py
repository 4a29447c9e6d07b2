import pytest

from podplan.readers import sources
from tests.readers.samples import dump_documents, manifest_documents


@pytest.fixture(params=["manifests", "dump", "large dump"])
def read(request, monkeypatch):
    """Each way in which a file may be read. A large dump is mapped into memory."""
    if request.param == "large dump":
        monkeypatch.setattr(sources, "MAPPED_FROM_BYTES", 1)
    return manifest_documents if request.param == "manifests" else dump_documents


@pytest.fixture
def saved(tmp_path):
    def save(content, name="données du cluster.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
