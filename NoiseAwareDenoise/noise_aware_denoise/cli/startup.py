"""What shortens a cold run, most of which is spent importing torch."""

from contextlib import suppress
from importlib import import_module
from threading import Thread


def import_torch_meanwhile() -> None:
    """Decompressing a scan, or running dcm2niix, leaves the interpreter free."""

    def load() -> None:
        with suppress(Exception):  # the import that needs it will report it
            import_module("torch")

    Thread(target=load).start()
