"""Set up .venv from pinned versions, then run the demo or the tests. Needs only Python.

python bootstrap.py demo [OPTIONS]   denoise two generated phantoms, and draw the result
python bootstrap.py test [OPTIONS]   run the tests; options go to pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PINS = ROOT / "constraints.txt"
# What each command installs, and the module that it runs.
COMMANDS = {
    "demo": (".", ["noise_aware_denoise", "demo"]),
    "test": (".[training,test]", ["pytest"]),
}


def set_up(command: str) -> None:
    """Install what the command needs, unless the same was installed already."""
    if not (3, 11) <= sys.version_info[:2] <= (3, 13):
        sys.exit("The pinned versions need Python 3.11 to 3.13. With another, run: pip install .")
    wanted = hashlib.sha256(PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = ENVIRONMENT / f"{command}.installed"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}. The first time takes a few minutes.", flush=True)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    install = ["install", "--quiet", "--constraint", PINS.name, "--editable", COMMANDS[command][0]]
    if subprocess.run([PYTHON, "-m", "pip", *install], cwd=ROOT).returncode:
        sys.exit("The installation failed, for the reason that pip gives above.")
    stamp.write_text(wanted)


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in COMMANDS:
        print(__doc__, file=sys.stderr)
        return 2
    command, *options = arguments
    set_up(command)
    folder = ROOT if command == "test" else None
    return subprocess.run([PYTHON, "-m", *COMMANDS[command][1], *options], cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
