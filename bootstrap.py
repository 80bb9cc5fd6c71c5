"""Set up .venv from pinned versions, then run the demo or the tests. Needs only Python.

python bootstrap.py demo [OPTIONS]   denoise two generated phantoms, and draw the result
python bootstrap.py test [OPTIONS]   run the tests; options go to pytest
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PINS = ROOT / "constraints.txt"
REQUIREMENTS = {"demo": ".", "test": ".[training,test]"}
MAIN, MAIN_VERSION = ROOT / ".venv", (ROOT / ".python-version").read_text().strip()
# Slicer bundles this Python, and slicer-core has no build for the main one.
SLICER, SLICER_VERSION = ROOT / ".venv-slicer", "3.12"
SLICER_TESTS = (
    "Testing/slicer_module",
    "Testing/files/test_diffusion.py",
    "Testing/training_tests/test_manual.py",
)
NO_TEST_MATCHED = 5  # pytest's exit status


def ask(python: str | Path, expression: str, version: str = "") -> str:
    """What an interpreter prints for an expression; nothing if it does not start."""
    if not (found := shutil.which(python)):
        return ""
    command = [found, "-c", f"import sys; print({expression})"]
    chosen = {**os.environ, "PYENV_VERSION": version}  # pyenv hides every other version
    return subprocess.run(command, env=chosen, capture_output=True, text=True).stdout.strip()


def version_of(python: str | Path) -> str:
    return ask(python, "*sys.version_info[:2], sep='.'")


def find_python(version: str) -> str:
    if version_of(sys.executable) == version:
        return sys.executable
    return ask(f"python{version}", "sys.executable", version)


def interpreter(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up(command: str, environment: Path, base: str) -> Path:
    """Install what the command needs, unless the same was installed already."""
    python = interpreter(environment)
    wanted = hashlib.sha256(PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = environment / f"{command}.installed"
    if stamp.exists() and stamp.read_text() == wanted:
        return python
    if python.exists() and version_of(python) != version_of(base):
        sys.exit(f"{environment} is not of Python {version_of(base)}. Delete it, and try again.")
    print(f"Installing into {environment}. The first time takes a few minutes.", flush=True)
    install = ["install", "--quiet", "--constraint", PINS.name, "--editable", REQUIREMENTS[command]]
    steps = [] if python.exists() else [[base, "-m", "venv", str(environment)]]
    for step in (*steps, [str(python), "-m", "pip", *install]):
        if subprocess.run(step, cwd=ROOT).returncode:
            sys.exit("The installation failed, for the reason that is given above.")
    stamp.write_text(wanted)
    return python


def demo(options: list[str]) -> int:
    python = set_up("demo", MAIN, find_python(MAIN_VERSION) or sys.executable)
    return subprocess.run([python, "-m", "noise_aware_denoise", "demo", *options]).returncode


def pytest(environment: Path, version: str, options: list[str]) -> int:
    if not (base := find_python(version)):
        sys.exit(f"These tests need Python {version}. Put python{version} on the PATH.")
    python = set_up("test", environment, base)
    return subprocess.run([python, "-m", "pytest", *options], cwd=ROOT).returncode


def test(options: list[str]) -> int:
    """Run every test on the main Python, and those that need slicer-core on Slicer's."""
    named = [Path(option) for option in options if option.startswith("Testing")]
    if any(path.is_relative_to(SLICER_TESTS[0]) for path in named):
        return pytest(SLICER, SLICER_VERSION, options)
    statuses = [pytest(MAIN, MAIN_VERSION, options)]
    if not named:
        statuses.append(pytest(SLICER, SLICER_VERSION, [*options, *SLICER_TESTS]))
    return max(set(statuses) - {NO_TEST_MATCHED}, key=abs, default=NO_TEST_MATCHED)


def main(arguments: list[str]) -> int:
    commands = {"demo": demo, "test": test}
    if not arguments or arguments[0] not in commands:
        print(__doc__, file=sys.stderr)
        return 2
    return commands[arguments[0]](arguments[1:])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
