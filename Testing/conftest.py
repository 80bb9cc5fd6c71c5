from importlib.util import find_spec
from pathlib import Path

import pytest

# bootstrap.py runs these on a Python that has slicer-core.
collect_ignore = [] if find_spec("slicer") else ["slicer_module"]


@pytest.fixture(scope="session", autouse=True)
def private_torch_cache(tmp_path_factory):
    """Verdicts on GPUs are kept there, and a test must neither read nor erase the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_HOME", str(tmp_path_factory.mktemp("torch")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The real scans, which are no part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real scans in ../shared/data are absent")
    return folder
