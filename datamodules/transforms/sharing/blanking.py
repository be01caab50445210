"""The paper's blanking of raw bytes: only the addresses that could identify a victim."""

import numpy as np
import re2

_NAME = rb"[\w\x80-\xff.%+-]"
_PATH = rb"[^\x00-\x1f\"<>|]{1,260}"
_HEX = rb"[0-9a-f]"
_PATTERNS = [
    rb"[a-z][a-z0-9+]{1,9}://[^\x00-\x20\"<>]+",  # URLs.
    rb"(?:[a-z0-9-]+\.)+[a-z]{2,6}/[^\x00-\x20\"<>]+",
    rb"www\.[a-z0-9-]+\.[^\x00-\x20\"<>]+",
    _NAME + rb"{0,64}@[a-z0-9][a-z0-9\x80-\xff-]*(?:\.[a-z0-9-]+)*\.[a-z]{2,}",  # E-mail.
    rb"\d{1,3}(?:\.\d{1,3}){3}(?::\d{1,5})?",  # IPv4.
    rb"%s{1,4}(?::%s{0,4}){2,6}:%s{1,4}|%s{4}::%s{1,4}" % ((_HEX,) * 5),  # IPv6, and MAC with colons.
    rb"%s{2}(?:-%s{2}){5}|%s{4}\.%s{4}\.%s{4}" % ((_HEX,) * 5),  # MAC otherwise.
    rb"(?:[a-z]:)?[\\/]+(?:users|home|profiles|documents and settings|docume~1)[\\/]" + _PATH,
    rb"\\\\[a-z0-9][\w.-]+\\" + _PATH,  # Network shares.
]
_OPTIONS = re2.Options()
_OPTIONS.encoding, _OPTIONS.case_sensitive, _OPTIONS.longest_match = re2.Options.Encoding.LATIN1, False, True
_ADDRESS = re2.compile(b"|".join(_PATTERNS), _OPTIONS)


def blanked(content: bytes) -> bytes:
    """Zeros in the place of each address, in ASCII, UTF-8 or UTF-16. Encoded or encrypted ones are not found."""
    out = bytearray(content)
    for address in _ADDRESS.finditer(content):
        out[address.start() : address.end()] = bytes(len(address[0]))
    for order in "<>":
        for start in (0, 1)[: len(content)]:
            units = np.frombuffer(content, f"{order}u2", (len(content) - start) // 2, start)
            for address in _ADDRESS.finditer(np.minimum(units, np.uint16(0x80)).astype(np.uint8).tobytes()):
                out[start + 2 * address.start() : start + 2 * address.end()] = bytes(2 * len(address[0]))
    return bytes(out)
