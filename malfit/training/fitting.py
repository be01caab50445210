"""Training one model, with a network or without."""

from lightning_modules.saved.fit_result import FitResult
from malfit.training.config.combinations import trains_network
from malfit.training.config.resolving import built
from malfit.training.prepared import Prepared


def fit(job: Prepared) -> FitResult:
    """Train the job's method on its training rows."""
    if trains_network(job.settings["method"]):
        from malfit.training import neural  # Late, as the other learners need no torch.

        result = neural.fit(job)
    else:
        learner, train = built("method", job.settings["method"], without="name"), job.splits.train
        rows = job.scaler(train.features), train.labels, job.splits.class_count
        result = learner.fit(*rows, job.settings["seed"], job.splits.trusted)
    result.check_finite()
    return result
