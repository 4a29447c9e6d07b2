"""What a decoder shares between pods, and for how long."""

from podplan.model.decoding import Decoder


def decode(decoder, number):
    metadata = {"name": "p", "labels": {"run": str(number)}}
    spec = {"containers": [{"name": "app", "resources": {"requests": {"memory": f"{number}Ki"}}}]}
    return decoder.from_document({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def test_a_decoder_keeps_only_the_specs_in_use_and_the_recent_labels(monkeypatch):
    monkeypatch.setattr("podplan.model.decoding._MAX_SHARED", 10)
    decoder = Decoder()
    kept = decode(decoder, 0)
    for number in range(1, 1000):
        decode(decoder, number)
        replica = decode(decoder, 0)
        assert replica.spec is kept.spec
        assert replica.labels is kept.labels
    assert (len(decoder._specs), decoder._labels.cache_info().currsize) == (1, 10)
    assert type(kept.labels) is dict  # they go into documents, where admission checks the exact type
