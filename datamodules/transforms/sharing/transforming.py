"""`transform=`: the same split as without it, with its features transformed."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from datamodules.errors import InputError
from datamodules.raw import RAW
from datamodules.splits.rows import Splits
from datamodules.stored_rows import Features, StoredRows, stored
from datamodules.transforms.sharing.keys import Key
from datamodules.transforms.sharing.transform import Renamer, Settings, Transform, renamer


@dataclass(frozen=True)
class FeatureTransformer(Settings):
    """A DataModule's `transform`. `conf/transform/default.yaml` describes each field."""

    key_file: str | None = None
    test: Literal["same", "other_key", "other_window", "untransformed"] = "same"

    def apply(self, load: Callable[[Renamer | None], Splits], seed: int) -> tuple[Splits, Splits]:
        """The splits before and after. `load` reads and splits the data, doing that to its records first."""
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        study = self.key_file is None
        key = Key.for_study(seed) if study else Key.load("transform.key_file", self.key_file)
        plain = load(renamer(settings, key))
        if plain.space.transform:
            raise InputError("This is a shared set, whose rows are transformed already. Train with transform=none.")
        transform = for_test = Transform(settings, key, plain.space.name, plain.train.features.shape[1])
        test = plain.test
        if self.test != "same":
            others = {
                "other_key": replace(transform, key=Key(key.subkey("another"))),
                "other_window": replace(transform, settings=replace(settings, window=2 * transform.blocks.window)),
                "untransformed": replace(transform, settings=replace(settings, numbers="none", names=False)),
            }
            for_test, is_raw = others[self.test], plain.space.name in RAW
            has_blocks = is_raw or settings.names or settings.numbers == "blocks"
            applies = {"other_key": True, "other_window": has_blocks, "untransformed": not is_raw}
            if not applies[self.test]:
                raise InputError(f"transform.test={self.test} does not apply to this transform of this data.")
            test = load(renamer(for_test.settings, for_test.key)).test if settings.names else test
        space = transform.space(plain.space)
        space = replace(space, transform=(space.transform or {}) | ({"study_seed": seed} if study else {}))
        train = replace(plain.train, features=transform(plain.train.features))
        later = _Later(for_test, stored(test.features), train.features)
        features: Features = StoredRows.joining([later]) if plain.months else for_test(test.features)
        return plain, replace(plain, space=space, train=train, test=replace(test, features=features))


class _Later:
    """Rows that are transformed when they are read, as all months together may not fit in memory."""

    def __init__(self, transform: Transform, rows: StoredRows, like: Features) -> None:
        self.transform, self.rows = transform, rows
        self.shape, self.dtype = (len(rows), like.shape[1]), like.dtype

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.transform(self.rows.select(rows))
