"""Errors that name the file at fault."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import DenoiseError

_SYSTEM_FAULTS = {
    errno.ELOOP: "This is a loop of symbolic links. Point the link at the scan, or remove it.",
    errno.ENAMETOOLONG: "The name is too long for this file system. Check the path.",
    errno.ENOSPC: "The disk or the temporary folder is full. Free some space.",
}


class FileError(DenoiseError):
    """Raised with a path and a message."""

    def __str__(self) -> str:
        return "{}: {}".format(*self.args)


@contextmanager
def explained(path: Path | str) -> Iterator[None]:
    """Name the file in every error. Decoders raise all sorts for one that is damaged."""
    try:
        yield
    except (FileError, MemoryError):
        raise
    except DenoiseError as error:
        raise FileError(path, str(error)) from error
    except (FileNotFoundError, NotADirectoryError) as error:
        raise FileError(path, "There is no such file or folder. Check the path.") from error
    except PermissionError as error:
        raise FileError(path, "You may not read it. Check its permissions.") from error
    except ImportError as error:
        raise FileError(
            path, f"Reading it needs the Python package {error.name}. Install that with pip."
        ) from error
    except Exception as error:
        if remedy := _SYSTEM_FAULTS.get(getattr(error, "errno", 0)):
            raise FileError(path, remedy) from error
        # What a library quotes from a header may be a patient's details.
        cause = re.split(r"\n|(?<!\w)b?['\"]", str(error))[0][:120].strip() or type(error).__name__
        raise FileError(
            path,
            f"The file is damaged, cut short or not what its name says ({cause}). "
            "Copy or export it again.",
        ) from error
