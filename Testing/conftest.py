from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The real scans, which are no part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real scans in ../shared/data are absent")
    return folder
