import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support", "engine_support", "wire")


def pytest_addoption(parser):
    parser.addoption(
        "--release",
        action="append",
        metavar="ENGINE==VERSION",
        help="a release for the engine tests (default: the oldest and newest pinned ones)",
    )


settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=300
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=20_000)
settings.load_profile("seeded")
