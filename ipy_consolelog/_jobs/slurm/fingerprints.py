"""Lets a later recorder mask the secrets of a job's submitter, without storing those secrets.

A recorder that takes over has other environment variables than the job had. So a fingerprint is
stored for each secret: its length, its alphabet and a salted hash. By those, the later recorder
recognises the secret if the job prints it.
"""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping

from ..._journal.mask import Masker, secrets_in
from ..._journal.mask_command import mask_command
from ..._store.files import read_whole, write_whole

_SALT_BYTES = 16
# Hashing at every position of the output is slow, so only stretches of a secret's alphabet are
# tried.
_ALPHABETS = (rb"[\w-]", rb"\S", rb"[^\n]")


def secrets_of(command: list[str], env: Mapping[str, str]) -> set[str]:
    """The values that a job's first recorder masks, from its variables and its options.

    None has a line end, since the masker splits a secret of several lines.
    """
    masker = Masker(secrets_in(env))
    mask_command(command, masker)
    return set(masker.secrets)


def save(report: str, secrets: Iterable[str]) -> None:
    """Store the secrets' fingerprints beside `report`, the path of the job's self-report."""
    salt = os.urandom(_SALT_BYTES)
    encoded = map(os.fsencode, secrets)
    fingerprints = [
        (len(secret), _alphabet_of(secret), _digest(secret, salt)) for secret in encoded
    ]
    if fingerprints:
        write_whole(
            _path(report), json.dumps({"salt": salt.hex(), "prints": fingerprints}).encode()
        )


def delete(report: str) -> None:
    if report:  # A job that was not submitted from here has no self-report.
        with contextlib.suppress(OSError):
            os.unlink(_path(report))


class SecretFinder:
    """Finds, in a job's output, the secrets that have fingerprints and are not yet masked."""

    def __init__(self, report: str, already_masked: Iterable[str]) -> None:
        self._salt = b""
        # The length and alphabet of each digest's secret.
        self._wanted: dict[str, tuple[int, int]] = {}
        # The last bytes of each stream, since a secret may span two reads.
        self._ends: dict[str, bytes] = {}
        if report:
            with contextlib.suppress(OSError, ValueError):
                saved = json.loads(read_whole(_path(report)))
                self._salt = bytes.fromhex(saved["salt"])
                self._wanted = {digest: (size, kind) for size, kind, digest in saved["prints"]}
        for secret in already_masked:
            self._wanted.pop(_digest(os.fsencode(secret), self._salt), None)

    def find(self, stream: str, data: bytes) -> set[str]:
        """The secrets that first appear in these next bytes of a stream."""
        if not self._wanted:
            return set()
        data = self._ends.get(stream, b"") + data
        self._ends[stream] = data[-max(length for length, _ in self._wanted.values()) :]
        found = set()
        for length, alphabet in set(self._wanted.values()):
            stretches = set(re.findall(rb"%s{%d,}" % (_ALPHABETS[alphabet], length), data))
            pieces = {
                stretch[at : at + length]
                for stretch in stretches
                for at in range(len(stretch) - length + 1)
            }
            for piece in pieces:
                if self._wanted.pop(_digest(piece, self._salt), None):
                    found.add(os.fsdecode(piece))
        return found


def _alphabet_of(secret: bytes) -> int:
    return next(at for at, each in enumerate(_ALPHABETS) if re.fullmatch(each + b"+", secret))


def _digest(text: bytes, salt: bytes) -> str:
    return hashlib.blake2b(text, digest_size=8, salt=salt).hexdigest()


def _path(report: str) -> str:
    return os.path.join(os.path.dirname(report), "fingerprints")
