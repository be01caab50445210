"""minHash and its alternatives: each block of W bytes becomes W others."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from datamodules.transforms.sharing.keys import Key

_CELLS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Blocks:
    """The last block of a text may be short. It is then treated as if W, and if need be N, were its length.

    Attributes:
        algorithm: `minhash` is equation 1: byte k is the least H_k of the block's N-grams, mod 256. `simhash`
            takes for each bit the majority of the N-grams' H_k mod 256, and `hash` the end of a keyed SHA3-512.
        window, gram: W and N.
    """

    key: Key
    algorithm: str
    window: int
    gram: int

    def __call__(self, content: bytes) -> bytes:
        cells = np.frombuffer(content, np.uint8)
        whole = len(cells) // self.window * self.window
        parts = cells[:whole].reshape(-1, self.window), cells[None, whole:]
        return b"".join(self.of_blocks(part).ravel().data for part in parts)

    def of_texts(self, texts: Sequence[bytes]) -> list[bytes]:
        """`map(self, texts)`, for many short ones."""
        sizes, cells = np.array(list(map(len, texts)), int), np.frombuffer(b"".join(texts), np.uint8).copy()
        ends = sizes.cumsum()
        tails = (sizes % self.window).repeat(sizes)
        widths = np.where(ends.repeat(sizes) - np.arange(len(cells)) > tails, self.window, tails)
        for width in np.unique(widths):
            cells[widths == width] = self.of_blocks(cells[widths == width].reshape(-1, width)).ravel()
        joined = cells.tobytes()
        return [joined[start:end] for start, end in zip((ends - sizes).tolist(), ends.tolist(), strict=True)]

    def of_blocks(self, blocks: np.ndarray) -> np.ndarray:
        """Blocks x bytes, for blocks of one length up to W."""
        out, width = np.empty(blocks.shape, np.uint8), blocks.shape[1]
        if not blocks.size:
            return out
        if self.algorithm == "minhash" and self.gram <= min(2, width) and self.window <= 64:
            cells = blocks.ravel()
            cells.flags.writeable = False  # One compiled version serves all.
            _least_from_table(cells, width, self.gram, _table(self), out.ravel())
            return out
        step = max(1, _CELLS_AT_ONCE // width**2)
        for start in range(0, len(blocks), step):
            out[start : start + step] = self._directly(blocks[start : start + step])
        return out

    def hashes(self, grams: np.ndarray, count: int) -> np.ndarray:
        """H_0 to H_(count - 1) of each N-gram along the last axis, padded to a multiple of four.

        H_4j to H_(4j + 3) are the little-endian 32-bit words of AES's CBC-MAC over j (two bytes) and the
        N-gram, padded with zeros. Each N has its own subkey, so all messages under one key are equally long.
        """
        size, lanes = grams.shape[-1], -(-count // 4)
        messages = np.zeros((*grams.shape[:-1], lanes, -(-(2 + size) // 16) * 16), np.uint8)
        messages.view("<u2")[..., 0], messages[..., 2 : 2 + size] = np.arange(lanes), grams[..., None, :]
        cipher, state = self.key.cipher(f"grams/{size}"), np.zeros((), np.uint8)
        for part in np.split(messages, messages.shape[-1] // 16, -1):
            state = np.frombuffer(cipher.update((part ^ state).ravel().data), np.uint8).reshape(part.shape)
        return state.view("<u4").reshape(*grams.shape[:-1], -1)

    def _directly(self, blocks: np.ndarray) -> np.ndarray:
        width = blocks.shape[1]
        if self.algorithm == "hash":
            distinct, places = np.unique(np.ascontiguousarray(blocks).view(f"V{width}").ravel(), return_inverse=True)
            salt = self.key.subkey("hash")
            digests = b"".join(hashlib.sha3_512(salt + block).digest()[-width:] for block in distinct.tolist())
            return np.frombuffer(digests, np.uint8).reshape(-1, width)[places]
        grams = sliding_window_view(blocks, min(self.gram, width), axis=1).swapaxes(0, 1)
        hashes = self.hashes(grams, width)
        if self.algorithm == "minhash":
            return np.asarray(hashes.min(0)[:, :width].astype(np.uint8))
        bits = np.unpackbits(hashes[..., :width].astype(np.uint8), axis=-1)
        return np.packbits(2 * bits.sum(0) + bits[0] > len(bits), axis=-1)  # The first N-gram breaks a tie.


def with_hidden_length(content: bytes, window: int) -> bytes:
    """Without zero blocks or a block that repeats the one before, and cut to a power of two of blocks.

    Equal blocks stay equal under a transform, so any padding or blanked run would show where it begins.
    """
    kind = np.dtype(f"u{window}" if window in (1, 2, 4, 8) else f"V{window}")
    blocks = np.frombuffer(content, kind, len(content) // window)
    blocks = blocks.compress(blocks != np.zeros((), kind))
    blocks = np.concatenate([blocks[:1], blocks[1:].compress(blocks[1:] != blocks[:-1])])
    return blocks[: 1 << len(blocks).bit_length() >> 1].tobytes()


@lru_cache(4)
def _table(blocks: Blocks) -> np.ndarray:
    every = np.arange(256**blocks.gram).astype(f">u{blocks.gram}").view(np.uint8).reshape(-1, blocks.gram)
    return blocks.hashes(every, blocks.window).flatten()


@numba.njit(cache=True, nogil=True)
def _least_from_table(cells: np.ndarray, width: int, gram: int, table: np.ndarray, out: np.ndarray) -> None:
    """`table` has the hashes of every N-gram of one or two bytes, four to a group.

    A strip of blocks first fetches its groups, with no branch between the cache misses, and then compares them.
    """
    groups, high, strip = table.view(np.complex128), 256 * (gram - 1), 1024  # That type is just 16 bytes here.
    lanes = len(groups) // 256**gram
    fetched = np.empty((2, lanes * strip), np.complex128)
    least, others = fetched[0].view(np.uint32), fetched[1].view(np.uint32)
    for first in range(0, len(cells), strip * width):
        part, done = cells[first : first + strip * width], out[first : first + strip * width]
        count = len(part) // width
        for i in range(width - gram + 1):
            firsts, seconds = part[i:], part[i + gram - 1 :]
            for lane in range(lanes):
                into, source = fetched[min(i, 1)][lane:], groups[lane:]
                for block in range(count):
                    at = np.uint64(block * width)
                    into[np.uint64(block * lanes)] = source[np.uint64(lanes * (high * firsts[at] + seconds[at]))]
            for j in range(4 * lanes * count if i else 0):
                least[j] = min(least[j], others[j])
        for j in range(len(done) if width == 4 * lanes else 0):
            done[j] = least[j]
        for block in range(0 if width == 4 * lanes else count):
            for k in range(width):
                done[block * width + k] = least[block * 4 * lanes + k]
