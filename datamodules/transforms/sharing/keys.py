"""The secret behind every transform. Only its fingerprint is ever written anywhere else."""

import hmac
import json
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from datamodules.errors import InputError, check_format
from datamodules.files import existing_file, flush, scratch_beside
from datamodules.io.outputs import check_place

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers import CipherContext

FORMAT_VERSION, KEYED_HASH, _BYTES = 1, "AES-256", 32


@dataclass(frozen=True)
class Key:
    """Each purpose has its own subkey: HMAC-SHA256 of the purpose's name."""

    secret: bytes = field(repr=False)

    @classmethod
    def for_study(cls, seed: int) -> "Key":
        """A key that anyone can make, for measuring a transform. It protects nothing."""
        return cls(seed.to_bytes(_BYTES, "big"))

    @classmethod
    def create(cls, file: Path) -> "Key":
        """Write a new key for its owner alone. An existing file is never replaced."""
        key = cls(secrets.token_bytes(_BYTES))
        content = {"format_version": FORMAT_VERSION, "keyed_hash": KEYED_HASH, "fingerprint": key.fingerprint}
        check_place(file)
        with scratch_beside(file) as scratch:
            (draft := scratch / "key").touch(0o600)
            draft.write_text(json.dumps(content | {"secret": key.secret.hex()}, indent=1) + "\n")
            flush(draft)
            try:
                os.link(draft, file)
            except FileExistsError as error:
                raise InputError(f"{file} exists. A key is never overwritten: its sets would be lost.") from error
        return key

    @classmethod
    def load(cls, setting: str, path: object) -> "Key":
        """The key in the file that `setting` names."""
        file = existing_file(setting, path)
        try:
            with file.open("rb") as stream:
                content = json.loads(stream.read(4096))
            check_format(content["format_version"], FORMAT_VERSION)
            key = cls(bytes.fromhex(content["secret"]))
            if (content["keyed_hash"], content["fingerprint"]) != (KEYED_HASH, key.fingerprint):
                raise ValueError("it is damaged")
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{file} cannot be opened as a key from `malfit share keygen`: {error}") from error
        return key

    @property
    def fingerprint(self) -> str:
        return self.subkey("fingerprint")[:8].hex()

    def subkey(self, purpose: str) -> bytes:
        return hmac.digest(self.secret, purpose.encode("utf-8", "surrogatepass"), "sha256")

    def cipher(self, purpose: str, counter: bool = False) -> "CipherContext":
        """AES on each 16 bytes by themselves, as a keyed hash of short inputs, or on a counter. It hides no message."""
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes  # Late: keygen does without.

        mode = modes.CTR(bytes(16)) if counter else modes.ECB()
        return Cipher(algorithms.AES(self.subkey(purpose)), mode).encryptor()

    def stream(self, purpose: str, size: int) -> bytes:
        """Random bytes."""
        return self.cipher(purpose, counter=True).update(bytes(size))
