from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The optional folder of public corpora and sample files beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no `shared` folder beside the checkout")
    return folder


@pytest.fixture(scope="session")
def encoder_of(tmp_path_factory):
    """The folder of a tiny random encoder of the given architecture."""
    from tests.encoders import save_encoder

    return cache(
        lambda architecture: save_encoder(architecture, tmp_path_factory.mktemp("encoder"))
    )


@pytest.fixture(scope="session")
def bert(encoder_of):
    return encoder_of("bert")
