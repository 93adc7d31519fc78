import pytest

from tests.fuzz.harness import TARGETS, fuzz


@pytest.mark.parametrize("target", TARGETS)
def test_damaged_input_is_read_or_refused(target, tmp_path):
    result = fuzz(target, tmp_path, cases=80)
    assert not result.failures
    assert result.refused < result.cases
