import pytest

from tests.scenes import make_scene


@pytest.fixture(scope="session")
def training(tmp_path_factory):
    """Other images than `scene`'s, under the same names. Tests must not change it."""
    return make_scene(tmp_path_factory.mktemp("training"), count=200, rates=(0.05, 0.95), seed=1)
