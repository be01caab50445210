"""The transforms' speed on one core, against a direct loop and this machine's matrix product. Keep it idle.

OMP_NUM_THREADS=1 python benchmarks/sharing.py
"""

import hashlib
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from datamodules.runtime.memory import reuse_freed_memory
from datamodules.transforms.sharing.blanking import blanked
from datamodules.transforms.sharing.blocks import Blocks
from datamodules.transforms.sharing.keys import Key
from datamodules.transforms.sharing.text import without_text
from datamodules.transforms.sharing.transform import Settings, Transform

# Bytes a second in the paper's Table 2, for N from 1 to W.
PAPER = {
    1: [113_904],
    2: [139_840, 188_499],
    4: [131_410, 158_568, 205_370, 304_874],
    6: [111_275, 128_646, 150_101, 181_110, 247_361, 387_023],
    8: [92_278, 102_934, 118_656, 138_961, 166_284, 207_178, 277_045, 441_843],
}


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def direct(content: bytes) -> bytes:
    """W = 4 and N = 2, with a salted MD5 for each of the four hashes."""
    salts = [bytes([k]) * 6 for k in range(4)]
    return bytes(
        min(hashlib.md5(salt + content[start + i : start + i + 2]).digest() for i in range(3))[-1]
        for start in range(0, len(content), 4)
        for salt in salts
    )


def main() -> None:
    reuse_freed_memory()
    rng, key = np.random.default_rng(0), Key.for_study(0)
    content = rng.bytes(100_000_000)
    slow, fast = (
        0.2 / seconds(partial(direct, content[:200_000])),
        100 / seconds(partial(Blocks(key, "minhash", 4, 2), content)),
    )
    print(f"W=4 N=2: {fast:.0f} MB/s, a hashlib loop {slow:.2f} MB/s, ratio {fast / slow:.0f}")
    for window, rates in PAPER.items():
        own = [
            4e6 / seconds(partial(Blocks(key, "minhash", window, n), content[:4_000_000])) for n in range(1, window + 1)
        ]
        print(f"W={window}, times the paper's for each N:", *(f"{a / b:.0f}" for a, b in zip(own, rates, strict=True)))
    for what, blank in [("all text", without_text), ("addresses", blanked)]:
        print(f"Blanking {what} in a file of 2 MB: {2 / seconds(partial(blank, content[:2_000_000])):.0f} MB/s")

    square = rng.random((2048, 2048), np.float32)
    peak = 2 * 2048**3 / seconds(lambda: square @ square)
    for width, count in [(103, 200_000), (1159, 8000), (2381, 4000)]:
        rows = rng.lognormal(size=(count, width)).astype(np.float32)
        taken = seconds(partial(Transform(Settings(), key, "npz", width), rows))
        print(f"Matrices, {width} columns: {8 * count * width**2 / taken / peak:.2f} of the float32 product's rate")


if __name__ == "__main__":
    main()
