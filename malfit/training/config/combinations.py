"""Which methods, learners, protocols and trainers go together."""

import logging

from datamodules.errors import InputError, check_number, check_whole
from datamodules.raw import BYTES, RAW
from datamodules.samples import FeatureSpace
from malfit.training.config.resolving import Config, is_monthly, target_of
from malfit.training.launching.ranks import check_rank_count

log = logging.getLogger(__name__)

_STATIC = {"name": "static", "_target_": "lightning_modules.drift.static.Static", "relabel": False}
_NEEDED = {"network": "a neural learner, such as learner=vanilla", "classical": "a classical one"}


def trains_network(method: Config) -> bool:
    return getattr(target_of("method", method), "provides", None) == "network"


def stages(settings: Config) -> tuple[Config, Config | None]:
    """The method that trains the first model, and under the monthly protocol the one that adapts it."""
    method, learner, name = settings["method"], settings.get("learner"), settings["method"]["name"]
    monthly = settings["data"]["protocol"] == "months"
    check_whole("labels_per_month", settings["labels_per_month"], 0)
    check_number("oracle_error", settings["oracle_error"], 0, 1)
    if not is_monthly(method):
        if learner:
            raise InputError(
                f"method={name} does not adapt, so learner does not apply. Use method=active learner={name}."
            )
        return method, _STATIC if monthly else None
    if not monthly:
        raise InputError(
            f"method={name} follows months, and data={settings['data']['name']} is not split by month. Use a monthly "
            "set such as data=demo_temporal, or data.protocol=months for rows with dates."
        )
    if not learner:
        raise InputError("learner must name a method that trains one model, such as vanilla, morse or lightgbm.")
    return learner, method


def check_budget(settings: Config) -> None:
    """Refuse an oracle for a method that asks none. A sweep allows it, so that one grid serves all methods."""
    method, (_, later) = settings["method"], stages(settings)
    if later and settings["ckpt_path"] is not None:  # The checkpoint says what the budget must be.
        return
    for key in filter(settings.get, ["labels_per_month", "oracle_error"]):
        if not later or not target_of("method", later).buys_labels:
            advice = "method=scout or method=active" if later is method else f"method=active learner={method['name']}"
            raise InputError(f"method={method['name']} queries no labels, so {key} does not apply. Use {advice}.")


def check_combination(settings: Config) -> None:
    """Refuse by name what cannot run, before any data is read."""
    devices, nodes = settings["trainer"]["devices"], settings["trainer"]["num_nodes"]
    check_whole("trainer.devices", devices, 1)
    check_whole("trainer.num_nodes", nodes, 1)
    check_rank_count(devices, nodes)
    if "strategy" in settings["trainer"]:
        raise InputError("trainer.strategy cannot be set. For DDP use trainer=ddp trainer.devices=N.")
    if settings["transform"]["name"] == "none" and settings["transform"]["key_file"]:
        log.warning("transform=none does not use transform.key_file.")
    first, later = stages(settings)
    if later and getattr(target_of("learner", first), "provides", None) not in (
        needs := target_of("method", later).needs
    ):
        learners = ", or ".join(_NEEDED.get(kind, f"learner={kind}") for kind in needs)
        raise InputError(f"method={later['name']} needs {learners}.")
    _check_optimized_metric(settings)
    neural_only = {
        "trainer.callbacks": "callbacks" in settings["trainer"],
        "trainer=ddp": devices * nodes > 1,
        f"backbone={settings['backbone']['name']}": settings["backbone"]["name"] != "mlp",
        "ckpt_path": settings["ckpt_path"] is not None and not later,
    }
    chosen = f"method={settings['method']['name']}" + (f" learner={first['name']}" if "learner" in settings else "")
    for choice, made in neural_only.items():
        if made and not trains_network(first):
            raise InputError(f"{chosen} trains no network, so {choice} does not apply.")


def _check_optimized_metric(settings: Config) -> None:
    if (metric := settings["optimized_metric"]) is None:
        return
    if not str(metric).startswith("validation/"):
        raise InputError(f"optimized_metric={metric} must begin with validation/, as nothing is chosen on test rows.")
    if not settings["data"]["validation_share"] and settings["data"]["validation_months"] is None:
        raise InputError(f"optimized_metric={metric} needs data.validation_share or data.validation_months.")


def check_input(settings: Config, space: FeatureSpace) -> None:
    """Raw rows need a backbone for them, and such a backbone needs raw rows."""
    backbone = settings["backbone"]
    takes = [BYTES] if backbone["name"] == "malconv" else [backbone["features"]] if "features" in backbone else []
    if "_target_" in backbone or "custom" in backbone:  # A user's own takes what it likes.
        return
    if space.name in RAW and space.name not in takes:
        advice = (
            "backbone=malconv or backbone=vgg16"
            if space.name == BYTES
            else f"backbone=resnet50 backbone.features={space.name}"
        )
        raise InputError(f"The data is raw ({space.name}). Use a neural method with {advice}.")
    if takes and space.name not in takes:
        raise InputError(
            f"backbone={backbone['name']} takes raw input, as of data=files or data=images, not {space.name} features."
        )
