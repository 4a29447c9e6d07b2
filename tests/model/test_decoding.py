"""What a decoder shares between pods, and for how long."""

from podplan.model.decoding import Decoder


def decode(decoder, number):
    metadata = {"name": "p", "labels": {"run": str(number)}}
    spec = {"containers": [{"name": "app", "resources": {"requests": {"memory": f"{number}Ki"}}}]}
    return decoder.from_document({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def test_a_decoder_keeps_only_the_specs_and_labels_of_pods_that_exist():
    decoder = Decoder()
    kept = decode(decoder, 0)
    for number in range(1, 1000):
        decode(decoder, number)
    assert (len(decoder._specs), len(decoder._labels)) == (1, 1)
    replica = decode(decoder, 0)
    assert replica.spec is kept.spec
    assert replica.labels is kept.labels
