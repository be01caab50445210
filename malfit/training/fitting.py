"""Training one model, with a network or without."""

from lightning_modules.saved.fit_result import Learned
from malfit.training.config.combinations import trains_network
from malfit.training.config.resolving import built
from malfit.training.prepared import Prepared


def fit(job: Prepared) -> Learned:
    """Train the job's method on its training rows."""
    if trains_network(job.settings["method"]):
        from training import neural  # Late, as the other learners need no torch.

        learned = neural.fit(job)
    else:
        learner, train = built("method", job.settings["method"], without="name"), job.splits.train
        rows = job.scaler(train.features), train.labels, job.splits.class_count
        learned = learner.fit(*rows, job.settings["seed"], job.splits.trusted)
    learned.check_finite()
    return learned
