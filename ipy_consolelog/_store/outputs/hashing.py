"""SHA-256, without loading OpenSSL for short inputs. No I/O.

Importing `hashlib` loads OpenSSL, which adds 3 MB to every kernel's recorder. CPython's own
implementation is several times slower, which matters only for large outputs.
"""

import sys
from importlib import import_module

_CPYTHON_MODULE = "_sha2" if sys.version_info >= (3, 12) else "_sha256"  # These are private.
_LARGE_BYTES = 1 << 16

try:
    _for_short_inputs = import_module(_CPYTHON_MODULE)
except ImportError:  # A Python can be built without it.
    _for_short_inputs = import_module("hashlib")


def sha256_hex(data: bytes) -> str:
    module = _for_short_inputs if len(data) < _LARGE_BYTES else import_module("hashlib")
    return str(module.sha256(data).hexdigest())
