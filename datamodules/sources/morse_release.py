"""The real-world sets in the layout of the MORSE authors' release: noisy labels, with true ones beside them."""

from dataclasses import replace

from datamodules.files import find_file
from datamodules.samples import FeatureSpace, Samples
from datamodules.sources import npz


def read(data_dir: str, stem: str, space: str, origin: str, needs_true: bool) -> Samples:
    """Read `real_world/STEM.npz`, and `real_world/STEM_true.npz`, which is optional unless `needs_true`."""
    file = find_file(data_dir, [f"real_world/{stem}.npz"], origin)
    if needs_true:
        find_file(data_dir, [f"real_world/{stem}_true.npz"], f"data.true_labels=true needs it. {origin}")
    clean = file.with_stem(f"{stem}_true")
    samples = npz.read(str(file), str(clean) if clean.exists() else None)
    test = samples.test and replace(samples.test, space=FeatureSpace(space))
    return replace(samples, space=FeatureSpace(space), test=test)
