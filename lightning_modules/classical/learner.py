"""A classical learner, alone or with MORSE's selection and weighting (its appendix 10.3)."""

import time
from typing import Annotated, Any, ClassVar

import numpy as np
from sklearn.base import clone

from datamodules.constraints import Range, Share, check_fields, configurable
from datamodules.errors import InputError
from datamodules.quality.duplicates import distinct
from lightning_modules.classical.export import export
from lightning_modules.classical.folds import out_of_fold, stratified_folds
from lightning_modules.classical.matrices import for_library
from lightning_modules.classical.predictors import predict
from lightning_modules.reweighting import Beta, class_weights
from lightning_modules.saved.fit_result import Arrays, FitResult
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
        """Train on scaled features. A row's `opinion` is from a model that has seen neither it nor a copy of it."""
        start, (first, vector) = time.perf_counter(), distinct(features)
        fold = stratified_folds(given[first], self.folds, seed)[vector]
        opinion = self._out_of_fold(features, given, classes, seed, fold)
        has_copies = len(first) < len(given)  # In selection they may vouch for each other's labels.
        kind, arrays = self.refit(features, given, classes, seed, None if has_copies else opinion, trusted)
        return FitResult(kind, {}, arrays, opinion, {"train_seconds": time.perf_counter() - start}, learner=self)

    def refit(
        self,
        features: np.ndarray,
        given: np.ndarray,
        classes: int,
        seed: int,
        opinion: np.ndarray | None = None,
        trusted: np.ndarray | None = None,
    ) -> tuple[str, Arrays]:
        """The model alone, which needs out-of-fold predictions only to select rows. `trusted` ones are kept."""
        matrix = for_library(features)
        if self.select:
            if opinion is None:
                opinion = self._out_of_fold(features, given, classes, seed, stratified_folds(given, self.folds, seed))
            kept = smallest_per_class(-opinion[np.arange(len(given)), given], given, self.kept_share)
            kept = kept if trusted is None else kept | trusted
            guesses = predict(*self._fit_once(matrix[kept], given[kept], self.reweight, seed), classes, features)
            used = kept | (guesses.max(1) >= self.threshold)
            matrix, given = matrix[used], np.where(kept, given, guesses.argmax(1))[used]
        return self._fit_once(matrix, given, self.reweight, seed)

    def _out_of_fold(
        self, features: np.ndarray, given: np.ndarray, classes: int, seed: int, fold: np.ndarray
    ) -> np.ndarray:
        def score(fitted: np.ndarray, held_out: np.ndarray) -> np.ndarray:
            return predict(*self._fit_once(matrix[fitted], given[fitted], False, seed), classes, features[held_out])

        matrix = for_library(features)
        return out_of_fold(fold, score)

    def _fit_once(self, matrix: Any, labels: np.ndarray, weighted: bool, seed: int) -> tuple[str, Arrays]:
        if len(present := np.unique(labels)) == 1:  # A fold can lack all classes but one.
            return "linear", {"classes": present, "weights": np.zeros((matrix.shape[1], 1)), "bias": np.zeros(1)}
        weights = class_weights(np.bincount(labels).astype(float), self.beta)[labels]
        estimator = clone(self.estimator).set_params(random_state=seed)
        try:
            return export(estimator.fit(matrix, labels, sample_weight=weights / weights.mean() if weighted else None))
        except ValueError as error:
            raise InputError(f"method.estimator: {error}") from error
