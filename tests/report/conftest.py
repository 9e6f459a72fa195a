import pytest

import requant as rq
from support.presenting import badly_calibrated, with_hostile_names


@pytest.fixture(scope="session")
def digits():
    return rq.samples.digits()


@pytest.fixture(scope="session")
def report(digits):
    """A comparison with a finding, between models with hostile names."""
    reference = with_hostile_names(digits.float_model)
    with pytest.warns(UserWarning, match="sliver"):
        return rq.compare(reference, badly_calibrated(reference, digits.calibration), digits.x, digits.y)
