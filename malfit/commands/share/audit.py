"""What a shared set gives away, by simple attacks on the contributor's own rows. A better attack may get more."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import scipy.linalg
from lightgbm import LGBMClassifier

from datamodules import raw
from datamodules.errors import InputError
from datamodules.quality.duplicates import distinct
from datamodules.samples import Samples
from datamodules.transforms.scaling import signed_log
from datamodules.transforms.sharing.transform import Transform

_MOST_ROWS, _MOST_CELLS, _MOST_BYTES, _MOST_TARGETS = 20_000, 2**26, 2**26, 1000
_COLUMNS_A_TREE, _MARKED_BLOCKS = 2000, 2**14
_KNOWN = (10, 100, 1000, 10_000)


@dataclass(frozen=True)
class Finding:
    """A fraction, its key in the JSON, and the words that follow it."""

    key: str
    value: float
    text: str


def findings(plain: Samples, renamed: Samples, transform: Transform) -> list[Finding]:
    """On a random sample of a large set. `renamed` is `plain` as the transform takes it."""
    if len(plain.labels) < 10:
        raise InputError("An audit needs ten rows or more.")
    is_raw = transform.features in raw.RAW
    count = _MOST_ROWS if is_raw else min(_MOST_ROWS, _MOST_CELLS // transform.width)
    rows = np.random.default_rng(0).permutation(len(plain.labels))[:count]
    if is_raw:
        contents = list(_within_limit(raw.contents_of(plain.take(rows).features)))
        redacted = list(map(transform.redacted, contents))
        shared = list(map(transform.blocks, redacted))
        attacks = list(_of_bytes(contents, redacted, shared, transform.blocks.window))
        before, after = (np.array([_histogram(content) for content in side]) for side in (contents, shared))
    else:
        before, after = np.nan_to_num(plain.features[rows]), transform(renamed.features[rows])
        attacks = list(_of_numbers(before, after))
    labels = plain.labels[rows[: len(before)]]
    return [*attacks, *_accuracy(before, after, labels, "byte histograms" if is_raw else "rows")]


def _of_numbers(before: np.ndarray, after: np.ndarray) -> Iterator[Finding]:
    first, _ = distinct(before)
    yield Finding("repeated_rows", 1 - len(first) / len(before), "of rows repeat another, and still do in the set")
    before, after = signed_log(before[first].astype(np.float32)), after[first]
    yield Finding("collisions", 1 - len(distinct(after)[0]) / len(first), "of distinct rows collide with another")
    originals = {column.tobytes() for column in before.T if np.ptp(column)}
    same = np.mean([signed_log(column).tobytes() in originals for column in after.T])
    yield Finding("unchanged_columns", float(same), "of the set's columns equal one of the input's")

    after = signed_log(after) if np.abs(after).max() > 1e4 else after
    targets = np.arange(len(first))[-min(_MOST_TARGETS, len(first) // 2) :]
    ranks = [np.linalg.norm(side, axis=1).argsort().argsort() for side in (before, after)]
    text = "of rows are found in the set by their size alone, by a reader who has all the originals"
    yield Finding("matched_by_size", float((ranks[0] == ranks[1]).mean()), text)
    for known in (known for known in _KNOWN if known <= targets[0]):
        reader = f"by a reader who has matched {known} rows"
        guessed = _regress(before[:known], after[:known], before[targets])
        distances = np.square(after).sum(1) - 2 * guessed @ after.T
        matched = (distances.argmin(1) == targets).mean()
        yield Finding(f"matched/{known}", float(matched), f"of other known samples are found in the set {reader}")
        errors = _regress(after[:known], before[:known], after[targets]) - before[targets]
        explained = max(0, 1 - np.square(errors).mean() / max(1e-30, before[targets].var(0).mean()))
        text = f"of unknown rows' variance is reconstructed {reader}"
        yield Finding(f"reconstructed/{known}", float(explained), text)


def _regress(inputs: np.ndarray, outputs: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Ridge regression, with the penalty that does best on left-out rows. `RidgeCV` is far slower on wide sets."""
    centre, mean = inputs.mean(0), outputs.mean(0)
    right, values, left = scipy.linalg.svd((inputs - centre).T, full_matrices=False)  # NumPy's widens to float64.
    left, right = left.T, right.T
    projected = left.T @ (targets := outputs - mean)
    if targets.shape[1] > len(targets):  # A rotation keeps each row's error, and leaves only as many columns as rows.
        targets = scipy.linalg.qr(targets.T, mode="r")[0][: len(targets)].T
    fitted = left.T @ targets

    def left_out_error(penalty: float) -> float:
        shrunk = left * (values**2 / (values**2 + penalty))
        leverage = (shrunk * left).sum(1, keepdims=True) + 1 / len(inputs)
        return float(np.square((targets - shrunk @ fitted) / (1 - leverage).clip(1e-4)).mean())

    penalty = min((1e-12 + np.square(values).mean()) * 10.0 ** np.arange(-4, 2), key=left_out_error)
    return np.asarray(((new - centre) @ right.T * (values / (values**2 + penalty))) @ projected + mean, np.float32)


def _within_limit(contents: Iterator[bytes]) -> Iterator[bytes]:
    total = 0
    for content in contents:
        yield content
        if (total := total + len(content)) > _MOST_BYTES:
            return


def _of_bytes(originals: list[bytes], redacted: list[bytes], shared: list[bytes], window: int) -> Iterator[Finding]:
    """A reader knows the settings, and so has the `redacted` form of each original that they have."""

    def blocks(side: list[bytes]) -> np.ndarray:
        return np.frombuffer(b"".join(row[: len(row) // window * window] for row in side), np.uint8).reshape(-1, window)

    def is_text(cells: np.ndarray) -> np.ndarray:
        return np.asarray(((cells >= 32) & (cells < 127)).all(1))

    cells = blocks(redacted)
    before, after = (_numbered(side) for side in (cells, blocks(shared)))
    image = np.zeros(before.max(initial=0) + 1, int)
    image[before] = after
    collided = (np.bincount(image)[image] > 1).mean()
    yield Finding("collisions", float(collided), f"of distinct {window}-byte blocks collide with another")
    ends = list(accumulate(len(content) // window for content in shared))
    yield from _matches(np.split(before, ends[:-1]), np.split(after, ends[:-1]), np.array(list(map(len, shared))))

    text_left, text_counts = is_text(cells), [int(is_text(blocks([content])).sum()) for content in originals]
    for known in sorted({min(known, len(shared) // 2) for known in (1, *_KNOWN)}):
        end = ends[known - 1]
        pairs, counts = np.unique(after[:end] * len(image) + before[:end], return_counts=True)
        dictionary = np.full(after.max(initial=0) + 1, -1)
        pairs = pairs[np.argsort(counts, kind="stable")]  # The commonest original of each block is written last.
        dictionary[pairs // len(image)] = pairs % len(image)
        right = dictionary[after[end:]] == before[end:]
        reader = f"by a reader who has matched {known} files ({sum(map(len, originals[:known])) / 1e6:.1f} MB)"
        for key, name, read, count in [
            ("read", "rows' blocks", right.sum(), len(right)),
            ("text_read", "files' text blocks", right[text_left[end:]].sum(), sum(text_counts[known:])),
        ]:
            yield Finding(f"{key}/{known}", float(read / max(1, count)), f"of the other {name} are read {reader}")


def _matches(before: list[np.ndarray], after: list[np.ndarray], lengths: np.ndarray) -> Iterator[Finding]:
    """Whether a file's own row is the nearest among those of its length, by marks that need no key."""
    for key, mark, text in [
        ("size", lambda _: np.zeros(1, bool), "their length alone"),
        ("runs", _in_runs, "their length and where one block repeats, as in padding or blanked text"),
        ("repeats", _seen_before, "their length and which blocks have occurred before"),
    ]:
        matched = []
        for length in np.unique(lengths[:_MOST_TARGETS]):
            rows = np.flatnonzero(lengths == length)
            marks = np.array([np.packbits(mark(after[row])) for row in rows])
            for place, row in enumerate(rows[rows < _MOST_TARGETS]):
                distances = np.bitwise_count(marks ^ np.packbits(mark(before[row]))).sum(1)
                matched.append((distances <= distances[place]).sum() == 1)
        yield Finding(f"matched_by_{key}", float(np.mean(matched)), f"of files are found in the set by {text}")


def _in_runs(blocks: np.ndarray) -> np.ndarray:
    return np.asarray(blocks[1:] == blocks[:-1])


def _seen_before(blocks: np.ndarray) -> np.ndarray:
    seen = np.ones(min(len(blocks), _MARKED_BLOCKS), bool)
    seen[np.unique(blocks[:_MARKED_BLOCKS], return_index=True)[1]] = False
    return seen


def _numbered(blocks: np.ndarray) -> np.ndarray:
    """Equal numbers, from 0, for equal blocks."""
    size = max(8, blocks.shape[1])
    padded = np.pad(blocks, [(0, 0), (0, size - blocks.shape[1])]).view("u8" if size == 8 else f"V{size}")
    return np.unique(padded.ravel(), return_inverse=True)[1]


def _histogram(content: bytes) -> np.ndarray:
    return np.bincount(np.frombuffer(content, np.uint8), minlength=256) / max(1, len(content))


def _accuracy(before: np.ndarray, after: np.ndarray, labels: np.ndarray, what: str) -> Iterator[Finding]:
    cut = len(labels) * 4 // 5
    if len(np.unique(labels[:cut])) < 2:
        return
    learner = LGBMClassifier(
        n_jobs=0,  # OpenMP's count.
        reg_lambda=1,
        max_bin=63,
        min_split_gain=0.01,
        colsample_bytree=min(0.5, _COLUMNS_A_TREE / after.shape[1]),
        min_child_samples=min(20, 1 + cut // 20),
        deterministic=True,
        force_col_wise=True,
        verbose=-1,
    )
    scores = [learner.fit(side[:cut], labels[:cut]).score(side[cut:], labels[cut:]) for side in (before, after)]
    yield Finding("accuracy/raw", scores[0], f"is LightGBM's accuracy on a held-out fifth of the raw {what}")
    yield Finding("accuracy/shared", scores[1], "is its accuracy on the set")
    yield Finding("accuracy/lost", scores[0] - scores[1], "is lost")
