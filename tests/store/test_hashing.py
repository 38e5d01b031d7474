import hashlib
import subprocess
import sys

import pytest

from ipy_consolelog._store.outputs.hashing import sha256_hex


@pytest.mark.parametrize("size", [0, 3, 1 << 20])
def test_short_and_large_inputs_get_the_same_hash_as_from_hashlib(size):
    assert sha256_hex(b"x" * size) == hashlib.sha256(b"x" * size).hexdigest()


def test_keeping_short_outputs_does_not_load_openssl():
    code = """
import sys
sys.modules["hashlib"] = None
import ipy_consolelog._session.recorder.outputs.keeper
from ipy_consolelog._store.outputs.layout import hash_source
print(hash_source("x"))
"""
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert shown.strip() == hashlib.sha256(b"x").hexdigest()
