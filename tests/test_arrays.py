"""The index tricks agree with plain Python."""

import numpy as np
import pytest

from nbcli.arrays import ranges


@pytest.mark.parametrize("count", [0, 1, 5, 10_000])
def test_ranges_of_any_number_and_length(count):
    starts, lengths = np.random.default_rng(count).integers([[1000], [4]], size=(2, count))
    expected = [n for s, size in zip(starts, lengths, strict=True) for n in range(s, s + size)]
    assert ranges(starts, lengths).tolist() == expected
