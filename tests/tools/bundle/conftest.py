import venv
from pathlib import Path

import packaging
import pytest


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    """As in an engine's image: it has packaging, but no toolgraft and no pluggy."""
    folder = tmp_path_factory.mktemp("python")
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "packaging").symlink_to(Path(packaging.__file__).parent)
    return folder / "bin" / "python"
