import pytest

from noise_aware_denoise.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder, giving its status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def call(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return call
