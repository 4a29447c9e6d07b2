"""The spellings and errors here are those that kube-apiserver gave."""

import pytest

from podplan.model.quantities import amount, canonical, format_nanos, nanos, readable

# fmt: off
STORED = {
    "1": "1", "+1": "+1", "01": "01", "1.0": "1",
    "1.": "1.", ".5": "500m", ".": "0", "+": "0",
    "-": "0", "  1 ": "1", "1.500": "1.500", "1.5": "1500m",
    "1.001": "1.001", "1000m": "1", "1500m": "1500m", "1000": "1k",
    "1000k": "1M", "1024Mi": "1Gi", "1.5Gi": "1536Mi", "0.1Gi": "107374182400m",
    "0.5Ki": "512", "1Ki": "1Ki", "+1Ki": "+1Ki", "01Ki": "01Ki",
    "1023Ki": "1023Ki", "1e3": "1e3", "1E3": "1E3", "1e+3": "1e+3",
    "1e03": "1e03", "12e2": "1200", "1e-3": "1e-3", "1e-4": "100e-6",
    "1e0": "1e0", "1E": "1E", "8Ei": "9223372036854775807", "100u": "100u",
    "1n": "1n", "0.1n": "1n", "0": "0", "0Gi": "0",
    "-0": "0", "0.0": "0", "00": "0", "Gi": "0",
    "m": "0", "e3": "0", "1.5e3": "1500", "129e6": "129e6",
    "1.0Gi": "1Gi", "1.234k": "1.234k", "1.2345k": "1234500m", "5e-1": "500e-3",
    "0.001Ki": "1024m", "1.100Mi": "1153433600m", "100000000000Mi": "97656250Gi", "1500e0": "1500e0",
    "-1.5Gi": "-1536Mi", "-0.0001": "-100u", "1Pi": "1Pi", "1025Ti": "1025Ti",
}
# fmt: on


@pytest.mark.parametrize(("written", "stored"), STORED.items())
def test_canonical_spelling(written, stored):
    assert canonical(written) == stored
    assert canonical(stored) == stored
    assert nanos(stored) == nanos(written)


@pytest.mark.parametrize(
    "text", ["", "1KB", "1Gb", "1GiB", "1g", "1 Gi", "1,5", "1.2.3", "1e3m", "0x10", "1_000", "1e1.5", "1\n"]
)
def test_malformed(text):
    with pytest.raises(ValueError, match="quantities must match the regular expression"):
        nanos(text)


@pytest.mark.parametrize("text", ["1e", "1ki", "1K", "1mi"])
def test_unknown_suffix(text):
    with pytest.raises(ValueError, match="unable to parse quantity's suffix"):
        nanos(text)


def test_amounts_round_up_to_millicores_and_whole_units():
    assert amount("cpu", "1500u") == 2
    assert amount("cpu", 0.1) == 100
    assert amount("memory", "100m") == 1
    assert amount("memory", "1.5Gi") == 3 * 2**29
    assert amount("memory", "1e100") == 2**63 - 1


def test_a_sum_takes_the_notation_that_it_is_given():
    size = nanos("1Gi") + nanos("512Mi")
    assert (format_nanos(size, "1Ki"), format_nanos(size, "1k")) == ("1536Mi", "1610612736")


def test_readable_figures_never_overstate():
    assert (readable("cpu", 2000), readable("cpu", 1500)) == ("2", "1500m")
    assert (readable("memory", 3 * 2**29), readable("memory", 16 * 2**30 - 1)) == ("1.5Gi", "15.99Gi")
