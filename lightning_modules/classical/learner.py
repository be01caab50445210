"""A classical learner, alone or with MORSE's selection and weighting (its appendix 10.3)."""

import time
from typing import Annotated, Any, ClassVar

import numpy as np
from sklearn.base import clone

from datamodules.constraints import Range, Share, check_fields, configurable
from datamodules.errors import InputError
from lightning_modules.classical.export import export
from lightning_modules.classical.matrices import for_library
from lightning_modules.classical.predictors import restore
from lightning_modules.reweighting import Beta, class_weights
from lightning_modules.saved.fit_result import FitResult
from lightning_modules.selection import smallest_per_class


@configurable
class Learner:
    """`conf/method/shared/classical.yaml` describes each field.

    The paper does not say how it adds its designs to these learners. Here `select` ranks rows by
    out-of-fold loss, keeps `kept_share` of each class, fits on those, pseudo-labels the others above
    `threshold`, and fits again on both.
    """

    estimator: Any
    folds: Annotated[int, Range(2)] = 3
    select: bool = False
    kept_share: Share = 0.15
    threshold: Share = 0.95
    reweight: bool = False
    beta: Beta = 0.9999

    provides: ClassVar[str] = "classical"

    def __post_init__(self) -> None:
        check_fields(self, "method")
        if self.select and not hasattr(self.estimator, "predict_proba"):
            raise InputError("method.select=true needs probabilities, which method=svm does not give.")

    def fit(
        self, features: np.ndarray, given: np.ndarray, classes: int, seed: int, trusted: np.ndarray | None = None
    ) -> FitResult:
        """Train on scaled features. The opinion of each row comes from a model that has not seen it."""
        start = time.perf_counter()
        opinion = self._out_of_fold(features, given, classes, seed)
        kind, arrays = self.refit(features, given, classes, seed, opinion, trusted)
        return FitResult(kind, {}, arrays, opinion, {"train_seconds": time.perf_counter() - start})

    def refit(
        self,
        features: np.ndarray,
        given: np.ndarray,
        classes: int,
        seed: int,
        opinion: np.ndarray | None = None,
        trusted: np.ndarray | None = None,
    ) -> tuple[str, dict[str, np.ndarray]]:
        """The model alone, which needs out-of-fold predictions only to select rows. `trusted` ones are kept."""
        matrix = for_library(features)
        if self.select:
            opinion = self._out_of_fold(features, given, classes, seed) if opinion is None else opinion
            kept = smallest_per_class(-opinion[np.arange(len(given)), given], given, self.kept_share)
            kept = kept if trusted is None else kept | trusted
            guesses = restore(*self._fit_once(matrix[kept], given[kept], self.reweight, seed), classes)(features)
            used = kept | (guesses.max(1) >= self.threshold)
            matrix, given = matrix[used], np.where(kept, given, guesses.argmax(1))[used]
        return self._fit_once(matrix, given, self.reweight, seed)

    def _out_of_fold(self, features: np.ndarray, given: np.ndarray, classes: int, seed: int) -> np.ndarray:
        opinion, fold = np.zeros((len(given), classes), np.float32), stratified_folds(given, self.folds, seed)
        matrix = for_library(features)
        for number in np.unique(fold):
            model = self._fit_once(matrix[fold != number], given[fold != number], False, seed)
            opinion[fold == number] = restore(*model, classes)(features[fold == number])
        return opinion

    def _fit_once(
        self, matrix: Any, labels: np.ndarray, weighted: bool, seed: int
    ) -> tuple[str, dict[str, np.ndarray]]:
        if len(present := np.unique(labels)) == 1:  # A fold can lack all classes but one.
            return "linear", {"classes": present, "weights": np.zeros((matrix.shape[1], 1)), "bias": np.zeros(1)}
        weights = class_weights(np.bincount(labels).astype(float), self.beta)[labels]
        estimator = clone(self.estimator).set_params(random_state=seed)
        try:
            return export(estimator.fit(matrix, labels, sample_weight=weights / weights.mean() if weighted else None))
        except ValueError as error:
            raise InputError(f"method.estimator: {error}") from error


def stratified_folds(labels: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. Unlike scikit-learn's, it takes classes with fewer rows than folds."""
    order = np.lexsort((np.random.default_rng([seed, 1]).random(len(labels)), labels))
    return np.argsort(order) % folds
