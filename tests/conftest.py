import pytest

pytest.register_assert_rewrite("support", "engine_support")


def pytest_addoption(parser):
    parser.addoption(
        "--release",
        action="append",
        metavar="ENGINE==VERSION",
        help="a release for the engine tests (default: each that its plugin lists as tested)",
    )
