"""cleanlab on a run's very splits. It needs `pip install '.[benchmarks]'`.

    python benchmarks/rivals.py --seeds 6 data=big2015_imb100_noise60

`CleanLearning` wraps a class-balanced logistic regression on the scaled features. Both C = 1 and C = 0.01 are
scored on the test rows, so quoting the better one favours cleanlab.
"""

import argparse
import warnings

import numpy as np
from cleanlab.classification import CleanLearning
from hydra import compose, initialize_config_module
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression

from datamodules.metrics.evaluation import average_precision
from datamodules.splits.rows import Splits
from datamodules.transforms.scaling import Scaler
from malfit.training.config.resolving import resolve
from malfit.training.source import load_splits


def cleanlab_scores(splits: Splits, strength: float, seed: int) -> tuple[float, float]:
    """Test accuracy, and the average precision of its ranking of wrong labels."""
    scaler, given = Scaler.fit(splits.train.features), splits.train.labels
    train, test = (scaler(side.features) for side in (splits.train, splits.test))
    train = csr_matrix(train).astype(np.float32) if train.dtype == np.uint8 else train
    model = LogisticRegression(C=strength, class_weight="balanced", max_iter=200)
    learner = CleanLearning(model, seed=seed, find_label_issues_kwargs={"n_jobs": 1}).fit(train, given)
    wrong, quality = (
        given != (given if splits.clean is None else splits.clean),
        learner.get_label_issues()["label_quality"],
    )
    ranking = average_precision(wrong, -quality.to_numpy()) if wrong.any() else np.nan
    return (learner.predict(test) == splits.test.labels).mean(), ranking


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("overrides", nargs="+", help="as for train.py")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with initialize_config_module("conf", version_base="1.3"):
        settings = resolve(compose("config", options.overrides))
    splits = [load_splits(settings | {"seed": seed}) for seed in range(options.seeds)]
    for strength in (1, 0.01):
        accuracy, ranking = np.mean([cleanlab_scores(own, strength, seed) for seed, own in enumerate(splits)], 0)
        print(f"{' '.join(options.overrides)} C={strength}: accuracy {accuracy:.3f}, ranking {ranking:.3f}", flush=True)


if __name__ == "__main__":
    main()
