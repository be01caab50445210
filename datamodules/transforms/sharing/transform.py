"""A whole transform: its settings and key, applied to the rows of one feature set."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import Annotated, Any, Literal

import numpy as np

from datamodules import raw
from datamodules.constraints import Range, check_fields
from datamodules.errors import InputError, check_choice, check_whole
from datamodules.features.pe.ember_vector import GROUPS, TEXT_GROUPS, WIDTHS
from datamodules.features.pe.records import Record
from datamodules.labels.normalising import normalised
from datamodules.samples import FeatureSpace
from datamodules.stored_rows import Features
from datamodules.transforms.sharing.blocks import Blocks, with_hidden_length
from datamodules.transforms.sharing.description import SINCE_VERSION_2
from datamodules.transforms.sharing.keys import Key
from datamodules.transforms.sharing.numbers import Matrices, through_blocks
from datamodules.transforms.sharing.text import without_text

_WIDEST_MATRIX, _CELLS_AT_ONCE = 2600, 2**21
_HAVE_GROUPS = "ember_v1", "ember_v2"
_PIXEL_BLOCKS = {raw.RGB: (3, 1), raw.GREY: (1, 1)}


@dataclass(frozen=True)
class Settings:
    """What need not be secret. `conf/transform/default.yaml` describes each field."""

    numbers: Literal["matrix", "blocks", "none"] = "matrix"
    matrices: Annotated[int, Range(1, 64)] = 4
    log: bool = True
    modulus: Annotated[int, Range(2, 2**24)] | None = None
    blocks: Literal["minhash", "hash", "simhash"] = "minhash"
    window: Annotated[int, Range(1, 1024)] | None = None
    gram: Annotated[int, Range(1, 1024)] | None = None
    blank: bool = True
    blank_all_text: bool = True
    hide_length: bool = True
    names: bool = False
    groups: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.blocks == "hash" and self.window is not None:  # SHA3-512 gives no more bytes.
            check_whole("transform.window", self.window, 1, 64)
        check_fields(self, "transform")
        if self.groups is not None and not (isinstance(self.groups, list) and self.groups):
            raise InputError("transform.groups must be a list, such as 'transform.groups=[imports,exports]'.")
        for group in self.groups or ():
            check_choice("transform.groups", group, GROUPS)

    def block_transform(self, key: Key, features: str = "") -> Blocks:
        window, gram = _PIXEL_BLOCKS.get(features, (4, 2))
        window = self.window or window
        if (self.gram or 0) > window:
            raise InputError(f"transform.gram={self.gram} must not exceed the window, {window}.")
        return Blocks(key, self.blocks, window, self.gram or min(gram, window))


def rename(blocks: Blocks, records: Sequence[Record]) -> None:
    """Transform the names of imports and exports in place. Each byte of the result is a Latin-1 letter."""
    lists = (names for r in records for names in (map(str.lower, r.imports), r.exports, *r.imports.values()))
    names = set(chain.from_iterable(lists))
    texts = blocks.of_texts([name.encode() for name in names])
    new = {name: text.decode("latin-1") for name, text in zip(names, texts, strict=True)}
    for record in records:
        imports: dict[str, list[str]] = {}
        for library, functions in record.imports.items():
            imports.setdefault(new[library.lower()], []).extend(map(new.__getitem__, functions))
        record.imports, record.exports = imports, [new[name] for name in record.exports]


Renamer = Callable[[Sequence[Record]], None]


def renamer(settings: Settings, key: Key) -> Renamer | None:
    """What must be done to EMBER records before they are vectorised, if anything."""
    return partial(rename, settings.block_transform(key)) if settings.names else None


@dataclass(frozen=True)
class Transform:
    """For rows of `width` columns of the feature set `features`. With `settings.names`, `renamer` comes first."""

    settings: Settings
    key: Key
    features: str
    width: int

    def __post_init__(self) -> None:
        if (width := WIDTHS.get(self.features.removesuffix("_patched"), self.width)) != self.width:
            raise InputError(f"{self.features} has {width} features, and the data has {self.width}.")
        if (self.settings.groups or self.settings.names) and not self.features.startswith(_HAVE_GROUPS):
            raise InputError(f"This transform needs EMBER's groups, and the data has {self.features} features.")

    @classmethod
    def of(cls, space: FeatureSpace, key: Key, holder: str) -> "Transform":
        """The transform that made a set's or a model's features. `holder` names that in the message for a wrong key."""
        assert space.transform is not None
        if key.fingerprint != space.transform["key"]:
            raise InputError(
                f"This is the wrong key: it is {key.fingerprint}, and {holder} needs {space.transform['key']}."
            )
        settings = Settings(**dict.fromkeys(SINCE_VERSION_2, False) | space.transform["settings"])
        return cls(settings, key, space.name, space.transform["width"])

    def space(self, source: FeatureSpace) -> FeatureSpace:
        """What describes the result. Names and texts are keyed: only a key holder can match a table's to them."""
        unused = [name for name in SINCE_VERSION_2 if self.features != raw.BYTES or not getattr(self.settings, name)]
        settings = {name: value for name, value in asdict(self.settings).items() if name not in unused}
        record = {"key": self.key.fingerprint, "settings": settings, "width": self.width}
        keyed = self.keyed_name
        texts = source.texts and {keyed(name): list(map(keyed, flags)) for name, flags in source.texts.items()}
        columns = source.columns and list(map(keyed, source.columns))
        return replace(source, columns=columns, transform=record, texts=texts)

    def keyed_name(self, column: str) -> str:
        return self.key.subkey(f"column/{normalised(column)}")[:8].hex()

    def __call__(self, rows: Features) -> np.ndarray:
        if rows.shape[1] != self.width:
            raise InputError(f"The transform takes rows of {self.width} {self.features} features, not {rows.shape[1]}.")
        if self.features in raw.RAW:
            return raw.raw_matrix(map(self.blocks, map(self.redacted, raw.contents_of(rows))), self.width)
        out = np.empty((len(rows), sum(len(range(self.width)[columns]) for columns, _ in self._groups)), np.float32)
        step = max(1, _CELLS_AT_ONCE // min(self.width, _WIDEST_MATRIX) // (8 if self.width < 256 else 1))
        for start in range(0, len(rows), step):
            block, at = rows[start : start + step], 0
            if block.dtype != np.uint8 and (gaps := np.isnan(block)).any():
                block = np.where(gaps, 0, block)
            for columns, work in self._groups:
                done = work(block[:, columns])
                out[start : start + step, at : (at := at + done.shape[1])] = done
        return out

    def redacted(self, content: bytes) -> bytes:
        """What is left of a file for the block transform. It takes no key, so a reader can do the same."""
        if self.features != raw.BYTES:
            return content
        if self.settings.blank_all_text:
            content = without_text(content)
        elif self.settings.blank:
            from datamodules.transforms.sharing.blanking import blanked

            content = blanked(content)
        return with_hidden_length(content, self.blocks.window) if self.settings.hide_length else content

    @property
    def renamer(self) -> Renamer | None:
        return renamer(self.settings, self.key)

    @cached_property
    def blocks(self) -> Blocks:
        return self.settings.block_transform(self.key, self.features)

    @cached_property
    def _groups(self) -> list[tuple[slice, Any]]:
        """EMBER's groups; or equal parts, narrow enough that time and memory grow with the width and not its square."""
        settings = self.settings
        if self.features.startswith(_HAVE_GROUPS):
            chosen = settings.groups or GROUPS
            groups = {name: at for name, at in GROUPS.items() if at.start < self.width and name in chosen}
        else:
            parts = 4 if self.features == "morse_1024" else -(-self.width // _WIDEST_MATRIX)
            edges = pairwise(self.width * part // parts for part in range(parts + 1))
            groups = {str(start): slice(start, end) for start, end in edges}

        def work(name: str, columns: slice) -> Any:
            if settings.numbers == "none" or (settings.names and name in TEXT_GROUPS):
                return np.asarray
            if settings.numbers == "blocks":
                return partial(through_blocks, blocks=self.blocks, modulus=settings.modulus)
            width = columns.stop - columns.start
            return Matrices(self.key, name, width, settings.matrices, settings.log, settings.modulus)

        return [(columns, work(name, columns)) for name, columns in groups.items()]
