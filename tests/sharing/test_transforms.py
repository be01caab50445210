import hashlib
import math

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given, settings
from hypothesis import strategies as st

from datamodules.transforms.sharing.blanking import blanked
from datamodules.transforms.sharing.blocks import Blocks, with_hidden_length
from datamodules.transforms.sharing.keys import Key
from datamodules.transforms.sharing.numbers import Matrices, through_blocks
from datamodules.transforms.sharing.text import without_text
from datamodules.transforms.sharing.transform import Settings, Transform

KEY = Key.for_study(7)


def keyed_hash(k, gram):
    message = (k // 4).to_bytes(2, "little") + gram
    cipher = Cipher(algorithms.AES(KEY.subkey(f"grams/{len(gram)}")), modes.CBC(bytes(16))).encryptor()
    return int.from_bytes(cipher.update(message + bytes(-len(message) % 16))[-16:][4 * (k % 4) :][:4], "little")


def equation_1(content, window, gram):
    out = []
    for block in (content[start : start + window] for start in range(0, len(content), window)):
        grams = [block[i : i + gram] for i in range(max(1, len(block) - gram + 1))]
        out += [min(keyed_hash(k, one) for one in grams) % 256 for k in range(len(block))]
    return bytes(out)


@pytest.mark.parametrize(("window", "gram"), [*((w, n) for w in range(1, 9) for n in range(1, w + 1)), (20, 17)])
@settings(max_examples=6)
@given(st.lists(st.binary(max_size=25), max_size=4))
def test_the_fast_paths_equal_equation_1(window, gram, texts):
    blocks = Blocks(KEY, "minhash", window, gram)
    texts = [*texts, bytes(range(2 * window + gram - 1))]
    assert list(map(blocks, texts)) == blocks.of_texts(texts) == [equation_1(text, window, gram) for text in texts]


@pytest.mark.parametrize(
    ("window", "gram", "outputs", "alone"),
    [(1, 1, 0.63, 0.37), (2, 1, 0.167, 0), (2, 2, 0.63, 0.366), (3, 2, 0.439, 0.247)],
)
def test_collision_rates_of_table_3(window, gram, outputs, alone):
    every, rates = np.indices((256,) * window, np.uint8).reshape(window, -1).T, []
    for seed in range([40, 4, 1][window - 1]):
        images = Blocks(Key.for_study(seed), "minhash", window, gram).of_blocks(every)
        counts = np.bincount(np.pad(images, [(0, 0), (0, 4 - window)]).view("<u4").ravel())
        rates.append([(counts > 0).sum() / len(every), (counts == 1).sum() / len(every)])
    assert np.mean(rates, 0) == pytest.approx([outputs, alone], abs=0.015)


def test_the_alternatives():
    assert Blocks(KEY, "hash", 4, 2)(b"httphttp") == hashlib.sha3_512(KEY.subkey("hash") + b"http").digest()[-4:] * 2
    votes = [[keyed_hash(k, gram) % 256 for gram in (b"ht", b"tt", b"tp")] for k in range(4)]
    assert Blocks(KEY, "simhash", 4, 2)(b"http") == bytes(a & b | b & c | a & c for a, b, c in votes)


def test_numbers_as_blocks():
    blocks = Blocks(KEY, "minhash", 4, 2)
    expected = [int.from_bytes(blocks(text), "big") % 256 for text in (b"\0\0\0\1", b"\xbf\0\0\0")]
    assert through_blocks(np.array([[1, -0.5]]), blocks, 256).tolist() == [expected]


@pytest.mark.parametrize("width", [1, 2, 70, 1500])
def test_matrices_are_equation_2_and_exact_for_any_batch(width):
    rows = (np.random.default_rng(0).normal(size=(40, width)) * 10.0 ** np.arange(-20, 20)[:, None]).astype("f4")
    matrices = Matrices(KEY, "a", width, 3, True, None)
    found = matrices(rows)
    assert np.array_equal(found, np.concatenate([matrices(rows[i : i + 1]) for i in range(40)]))
    logs = np.sign(rows) * np.log1p(np.abs(rows.astype(float)))
    expected = np.min([logs @ matrix for matrix in np.split(matrices.weights, 3, axis=1)], 0)
    scale = 2.0 ** round(math.log2(np.linalg.norm(found[-1]) / np.linalg.norm(expected[-1])))
    assert (np.linalg.norm(found - scale * expected, axis=1) < 0.005 * np.linalg.norm(scale * expected, axis=1)).all()


def test_a_modulus_is_exact_on_whole_numbers():
    rows, matrices = np.array([[1.6e9, 3, 0]], "f4"), Matrices(KEY, "a", 3, 2, False, 256)
    assert matrices(rows).tolist() == [
        ((rows.astype(int) @ matrices.weights.astype(int)).reshape(2, 3).min(0) % 256).tolist()
    ]


@pytest.mark.parametrize("width", [1, 5, 2381, 2601])
def test_no_column_stays_as_it_was_and_flags_equal_their_floats(width):
    rows = np.random.default_rng(0).integers(2, size=(50, width), dtype="u1")
    transform = Transform(Settings(), KEY, "ember_v2" if width == 2381 else "npz", width)
    found = transform(rows)
    assert np.array_equal(found, transform(rows.astype("f4"))) and found.shape == rows.shape
    assert not {column.tobytes() for column in found.T} & {column.tobytes() for column in rows.T.astype("f4")}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "address",
    [
        *("10.20.30.40:8080", "fe80::1ff:fe23:4567", "fe80::1", "00:1A:2b:3c:4D:5e", "00-1A-2B-3C-4D-5E"),
        *("jörg.b@mail.example.org", "hTTps://example.org/a?b=c", "www.example.org/x", r"\\server\share\a.doc"),
        *(r"C:\Users\Иван Б\a.pdb", r"D:\\Documents and Settings\\bob", "/home/bob/.ssh"),
    ],
)
def test_addresses_are_blanked(address, encoding):
    for lead in (b"\x01\x01", b"\x01\x01\x01"):
        before, secret, after = (
            lead + "to ".encode(encoding),
            address.encode(encoding),
            "\0std::vector 1.2".encode(encoding),
        )
        assert blanked(before + secret + after) == before + bytes(len(secret)) + after


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    [
        *("pw=7", "host\tWS-17\r\n", "Jörg Müller, 5 €", "Nguyễn Văn", "Пароль: тайна", "Ελληνικά", "كلمة السر"),
        *("שלום עולם", "पासवर्ड", "รหัสผ่าน", "张伟的工资单.xls", "パスワードは秘密です。", "비밀 번호", "ok 🔑 go"),
    ],
)
def test_every_run_of_text_is_blanked(text, encoding):
    secret, code = text.encode(encoding), bytes.fromhex("8bff 558bec 83ec10 e8f0ffffff c3")
    for gap in (bytes(8), bytes(9)):
        assert without_text(code + gap + secret + gap + code) == code + gap + bytes(len(secret)) + gap + code
    assert without_text(secret) == bytes(len(secret))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_what_is_left_does_not_depend_on_the_text(encoding):
    rng = np.random.default_rng(0)
    for _ in range(100):
        before, after = rng.bytes(rng.integers(20, 30)) + b"\0\0", b"\0\0" + rng.bytes(20)
        texts = ("secret_password", "10.20.30.40:808")
        assert len({without_text(before + text.encode(encoding) + after) for text in texts}) == 1


@pytest.mark.parametrize("window", [1, 3, 4])
def test_runs_are_dropped_and_the_rest_is_cut_to_a_power_of_two(window):
    def of(*blocks):
        return bytes(np.repeat(blocks, window).tolist())

    assert with_hidden_length(of(0, 1, 1, 0, 1, 2, 0, 0, 1, 3, 3, 4, 5, 0), window) == of(1, 2, 1, 3)
    assert with_hidden_length(of(0, 0), window) == with_hidden_length(b"", window) == b""
