import gzip
import json
import os
import re
import signal
import sqlite3
import struct
import time
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from support import launcher, malfit_command, read_csv

import malfit
from datamodules.errors import InputError
from datamodules.features import extraction, parsers
from datamodules.features.pe import byte_counts
from datamodules.features.pe import parsing as pe
from datamodules.features.pe.extractors import Ember, Morse
from datamodules.features.raw_files import RawBytes
from datamodules.sources import executables
from malfit.commands.extract import extract_to

HERE = Path(__file__).parent
# In the order of the records and vectors beside this file.
CASES = [
    launcher("t64.exe", cut=54016),
    launcher("t32.exe", cut=100),
    launcher("t32.exe", [(236, "0000"), (324, "0000")]),  # Disarmed.
    launcher("t32.exe"),
    launcher("t64-arm.exe"),
    launcher("t32.exe", [(480, "2e74e9ff80740000"), (520, "0" * 16), (560, "2e61006a756e6b00")]),  # Odd section names.
    launcher("t32.exe", [(348, "02000000")]),  # Declares two directories.
    launcher("t32.exe", [(236, "3412"), (324, "6300")]),  # An unknown machine and subsystem.
]
forked = pytest.mark.skipif(os.uname().sysname != "Linux", reason="workers inherit the patch by forking")


def folder_of(folder, contents):
    folder.mkdir(exist_ok=True)
    for number, content in enumerate(contents):
        (folder / f"{number:04}.exe").write_bytes(content)
    return folder


def test_vectors_and_records_are_those_of_lief_0_9(tmp_path):
    folder, expected = folder_of(tmp_path / "in", CASES), np.load(HERE / "vectors.npz")
    for name in ("out.npz", "out.jsonl"):
        done = malfit_command("extract", folder, "-o", tmp_path / name)
        assert (done.returncode, done.stdout.endswith("6 ok, 1 not_pe, 1 disarmed.\n")) == (0, True), done.stderr
    found = np.load(tmp_path / "out.npz")
    np.testing.assert_allclose(found["X"], expected["X"], rtol=1e-5, atol=1e-6)
    assert (found["sha256"].tolist(), found["sha256"].dtype) == (expected["sha256"].tolist(), "<U64")

    assert malfit_command("vectorize", tmp_path / "out.jsonl", "-o", tmp_path / "again.npz").returncode == 0
    assert np.array_equal(np.load(tmp_path / "again.npz")["X"], found["X"])
    records = ((tmp_path / "out.jsonl").read_bytes(), gzip.decompress((HERE / "records.jsonl.gz").read_bytes()))
    for ours, theirs in zip(*(map(json.loads, text.splitlines()) for text in records), strict=True):
        assert ours.keys() == theirs.keys()
        assert [ours[key] for key in ("general", "imports", "datadirectories")] == [
            theirs[key] for key in ("general", "imports", "datadirectories")
        ]


PIECES = st.sampled_from(
    [b"hTTp://", b"https://", b"C:\\", b"HKEY_", b"hkey_", b"MZ", b"\x7f", b"\0", b"ab", b"\x80" * 700]
)


@given(st.lists(PIECES | st.binary(max_size=30)).map(b"".join))
def test_byte_counts_equal_their_definitions(content):
    cells = np.frombuffer(content, np.uint8)
    own, strings, grids = Morse("morse_1024").scan(content)
    histogram, by_entropy = own.histogram(), own.by_entropy().ravel().tolist()
    expected = np.zeros((16, 16), int)
    for start in range(0, max(1, len(cells) - 2047), 1024):
        counts = np.bincount(cells[start : start + 2048] >> 4, minlength=16)
        shares = counts[counts > 0].astype("f4") / 2048
        expected[min(15, int(4 * np.sum(-shares * np.log2(shares))))] += counts
    assert (histogram, by_entropy) == (np.bincount(cells, minlength=256).tolist(), expected.ravel().tolist())
    found = re.findall(b"[\x20-\x7f]{5,}", content)
    assert (strings.numstrings, strings.printables) == (len(found), sum(map(len, found)))
    patterns = [rb"(?i)c:\\", rb"(?i)https?://", b"HKEY_", b"MZ"]
    assert [strings.paths, strings.urls, strings.registry, strings.MZ] == [
        len(re.findall(p, content)) for p in patterns
    ]
    assert np.reshape(grids[:256], (16, 16)).sum(1).tolist() == expected.sum(0).tolist()
    assert sum(grids[256:]) == len(found)


@given(st.integers(0, 40_000), st.integers(0, 40_000), st.sampled_from([0, 8191, 8192, 16_384, 30_001]))
def test_the_entropy_of_any_span(start, length, size):
    cells = (np.arange(size) ** 1.5 // 9000).astype(np.uint8)
    counts = np.bincount(cells[start : start + length], minlength=1)
    expected = entropy(counts, base=2) if counts.any() else 0
    assert byte_counts.ByteCounts(cells).entropies([(start, length)]) == pytest.approx([expected])


def test_morses_four_blocks(tmp_path):
    (whole,), (text,) = (malfit.extract(folder_of(tmp_path, [c]), "morse_1024").X for c in (CASES[3], b"hello\0foobar"))
    assert whole[256:512].sum() == 85, "one for each import"
    assert np.flatnonzero(text[512:768]).tolist() == [16 * 0x4, 16 * 0xB + 15], "FNV-1a: 4f9f2cab and bf9cf968"
    assert text[768:].sum() == 12, "the size is its only field"


def test_the_patched_dialect_differs_only_in_the_entry_name(tmp_path):
    plain, patched = (
        malfit.extract(folder_of(tmp_path, CASES[3:4]), name).X[0] for name in ("ember_v2", "ember_v2_patched")
    )
    assert {n - 843: patched[n] for n in np.flatnonzero(plain != patched)} == {3: 0, 9: 0, 39: 0, 41: -1, 43: 0}


def test_a_relocation_table_that_ends_the_file_is_not_seen():
    block = struct.pack("<II", 4096, 12) + bytes(4)
    assert [pe._relocations_end(block + tail, 0, 12, 8192) for tail in (bytes(8), b"")] == [True, False]


def test_every_input_gets_a_status_and_names_stay_text(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name, content in [("=cmd()", CASES[3]), (os.fsdecode(b"bad\xff"), b"text"), ("empty", b""), ("large", b"")]:
        (folder / name).write_bytes(content)
    os.truncate(folder / "large", 2**29 + 1)
    os.mkfifo(folder / "pipe")
    for name, target in [("loop", "loop"), ("up", ".."), ("same", "=cmd()")]:
        (folder / name).symlink_to(target)
    done = malfit_command(
        "extract", *sorted(file.name for file in folder.iterdir()), "--out=../out.npz", cwd=folder, timeout=100
    )
    assert done.returncode == 0, done.stderr
    statuses = {line["path"]: line["status"] for line in read_csv(tmp_path / "out.npz.status.csv")}
    assert {name: status for name, status in statuses.items() if not name.startswith("up/")} == {
        "'=cmd()": "ok",
        "bad\\xff": "not_pe",
        "empty": "empty",
        "large": "too_large",
        "loop": "unreadable",
        "pipe": "not_a_file",
        "same": "ok",
    }
    assert statuses["up/in/up"] == "not_a_file", "a link to a folder is entered only when it is named"
    found = np.load(tmp_path / "out.npz")
    assert set(found["status"]) == {"ok", "not_pe", "empty"} and np.isfinite(found["X"]).all()


def test_a_cache_of_malfit_0_2_is_used_and_a_disarmed_file_says_so(tmp_path, monkeypatch):
    halves = [launcher("t32.exe", [(place, "0000")]) for place in (236, 324)]
    files = sorted(map(str, folder_of(tmp_path / "in", [CASES[2], *halves]).iterdir()))
    ember, morse = (malfit.extract(files, name) for name in ("ember_v2", "morse_1024"))
    with closing(sqlite3.connect(tmp_path / "cache")) as database, database:
        database.execute("CREATE TABLE extracted_1 (sha256 TEXT PRIMARY KEY, value BLOB)")
        for file, grids in zip(
            extraction.extracted(files, Ember("ember_v2"), 1, None), [None, None, [1] * 512], strict=True
        ):
            value = msgspec.msgpack.encode({"status": "ok", "record": file.record, "grids": grids})
            database.execute("INSERT INTO extracted_1 VALUES (?, ?)", (file.sha256, value))
    extraction.extract_all(files, Morse("morse_1024"), 1, tmp_path / "cache")
    monkeypatch.delattr(byte_counts, "ByteCounts")
    for extractor, expected in [(Ember("ember_v2"), ember), (Morse("morse_1024"), morse)]:
        cached = extraction.extract_all(files, extractor, 1, tmp_path / "cache")
        assert np.array_equal(cached.X, expected.X) and cached.status.tolist() == ["disarmed", "ok", "ok"]
    assert extraction.extract_all(files, RawBytes(10), 1, None).status.tolist() == ["disarmed", "ok", "ok"]


@pytest.mark.parametrize(
    ("executable", "refusal"),
    [((0, 0), "20 of the 20"), ((1, 0), "19 of the 20"), ((10, 1), "9 of the 10 files labelled 'b'"), ((9, 6), None)],
)
def test_other_files_are_not_taken_for_executables(tmp_path, executable, refusal):
    for name, count in zip("ab", executable, strict=True):
        folder_of(tmp_path / name, [CASES[2] * (n < count) + f"permission::{name}{n}\n".encode() for n in range(10)])

    def read(features, **options):
        return executables.read(str(tmp_path), None, None, None, features, None, 100, **options)

    assert len(read("bytes").labels) == 20, "a network on raw bytes takes any type of file"
    assert len(read("ember_v2", released=True).labels) == 20, "a run of malfit 0.2 can go on"
    if refusal:
        with pytest.raises(InputError, match=f"{refusal} .* are no Windows executables"):
            read("ember_v2")
    else:
        assert np.array_equal(read("ember_v2").features, malfit.extract(tmp_path).X)


@forked
def test_a_crash_a_hang_and_a_blow_up_cost_only_their_files(tmp_path, monkeypatch):
    def parse(content, real=pe.parse):
        troubles = {
            b"kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
            b"hang": lambda: time.sleep(99),
            b"grow": lambda: bytes(2**32),
        }
        troubles.get(content[-4:], int)()
        return real(content)

    monkeypatch.setattr(pe, "parse", parse)
    monkeypatch.setattr(parsers, "SECONDS", 1.5)
    endings = [b"fine", b"kill", b"fine", b"hang", b"grow", b"kill", b"fine"]
    found = malfit.extract(folder_of(tmp_path, [CASES[3] + ending for ending in endings]), jobs=2)
    assert found.status.tolist() == ["ok", "crashed", "ok", "timeout", "out_of_memory", "crashed", "ok"]
    assert found.X[:, :256].sum(1) == pytest.approx(1)
    assert (found.X[:, 688] > 0).tolist() == [ending == b"fine" for ending in endings]


@forked
def test_idle_workers_that_are_killed_lose_no_file(tmp_path, monkeypatch):
    start, killed = parsers.Parsers.start, []

    def kill_first(self, *arguments, **options):
        if not killed:
            killed.extend(self._pool._pool_manager.worker_manager.workers)
            for worker in killed:
                os.kill(worker, signal.SIGKILL)
        return start(self, *arguments, **options)

    monkeypatch.setattr(parsers.Parsers, "start", kill_first)
    assert set(malfit.extract(folder_of(tmp_path, CASES[3:]), jobs=2).status) == {"ok"}


def test_an_interrupted_extraction_resumes(tmp_path, monkeypatch):
    folder, out, count, counted = folder_of(tmp_path / "in", CASES), tmp_path / "out.npz", byte_counts.ByteCounts, []

    def stop_at_the_last(content):
        counted.append(len(content))
        if content.tobytes() == CASES[-1] and not out.with_name("again").exists():
            raise KeyboardInterrupt
        return count(content)

    monkeypatch.setattr(byte_counts, "ByteCounts", stop_at_the_last)
    monkeypatch.setattr(extraction, "_GROUP_FILES", 1)
    with pytest.raises(KeyboardInterrupt):
        extract_to([folder], out, "ember_v2", 1)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["in", "out.npz.partial"]
    out.with_name("again").touch()
    extract_to([folder], out, "ember_v2", 1)
    assert len(counted) == len(CASES) + 1
    assert np.array_equal(np.load(out)["X"], malfit.extract(folder).X)
    assert not out.with_name("out.npz.partial").exists()


def test_mutated_files_all_end_with_a_status_and_a_finite_vector(tmp_path):
    """$MALFIT_MUTATIONS asks for more of them."""
    rng, originals = np.random.default_rng(0), [launcher(name) for name in ("t32.exe", "t64.exe", "t64-arm.exe")]
    values = [bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f", b"\x00\x10\0\0", b"\x01\0\0\0"]

    def mutated():
        content = bytearray(originals[rng.integers(3)])
        for _ in range(rng.integers(1, 12)):
            at = 2 * rng.integers(*[(30, 31), (112, 400), (0, len(content) // 2)][rng.choice(3, p=[0.01, 0.8, 0.19])])
            content[at : at + 4] = rng.bytes(4) if rng.random() < 0.5 else values[rng.integers(5)]
        return content[: int(len(content) ** rng.random()) if rng.random() < 0.25 else None]

    seen = set()
    for _ in range(int(os.environ.get("MALFIT_MUTATIONS", 250)) // 250):
        found = malfit.extract(folder_of(tmp_path, [mutated() for _ in range(250)]))
        assert found.X.shape == (250, 2381) and np.isfinite(found.X).all()
        seen.update(found.status.tolist())
    assert seen - {"disarmed"} == {"ok", "not_pe"}
