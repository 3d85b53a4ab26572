"""The example sketch, built with an exported model, classifies colours as the host does."""

import pytest

from support.uno.classifier_sketch import compare_labels

pytestmark = pytest.mark.firmware


def test_labels_match_those_of_the_host():
    comparison = compare_labels(10_000, seed=1)
    assert comparison.agreement >= 0.999
    assert comparison.large_reading_count > 1_000
    assert comparison.labels == {"white", "black", "red", "green", "blue", "unsure"}
