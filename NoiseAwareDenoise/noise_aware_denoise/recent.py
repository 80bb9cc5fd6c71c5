"""Recognising an array that this process has just denoised. Files and nodes say so themselves."""

import hashlib
from collections import deque

from .result import FloatArray

ALREADY_DENOISED = "This image was already denoised. Doing so twice removes detail."
_results: deque[bytes] = deque(maxlen=64)


def remember_result(image: FloatArray, source: FloatArray) -> None:
    if (fingerprint := _fingerprint(image)) != _fingerprint(source):
        _results.append(fingerprint)


def is_recent_result(pixels: FloatArray) -> bool:
    return _fingerprint(pixels) in _results


def _fingerprint(pixels: FloatArray) -> bytes:
    sample = pixels[tuple(slice(None, None, max(1, length // 12)) for length in pixels.shape)]
    return hashlib.sha256(repr(pixels.shape).encode() + sample.tobytes()).digest()
