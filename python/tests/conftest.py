import pytest

import wholestage


@pytest.fixture
def context():
    return wholestage.Context()
