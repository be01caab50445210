"""The secret behind every transform. Only its fingerprint is ever written anywhere else."""

import hmac
import json
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from datamodules.errors import InputError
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
            except FileExistsError:
                raise InputError(
                    f"{file} exists. A key is never overwritten: sets made with it would be lost."
                ) from None
        return key

    @classmethod
    def load(cls, setting: str, path: object) -> "Key":
        """The key in the file that `setting` names."""
        file = existing_file(setting, path)
        try:
            with file.open("rb") as stream:
                content = json.loads(stream.read(4096))
            if content["format_version"] > FORMAT_VERSION or content["keyed_hash"] != KEYED_HASH:
                raise InputError(f"The key in {file} needs a newer malfit.")
            if (key := cls(bytes.fromhex(content["secret"]))).fingerprint == content["fingerprint"]:
                return key
        except (ValueError, LookupError, TypeError) as error:
            if isinstance(error, InputError):
                raise
        raise InputError(f"{file} is no key from `malfit share keygen`, or is damaged.")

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
