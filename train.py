"""Train a malware classifier: `python train.py method=morse data=bodmas_imb100_noise60`."""

import gc
import logging
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from datamodules.errors import InputError
from training.job import run

log = logging.getLogger(__name__)


@hydra.main(config_path="pkg://conf", config_name="config", version_base="1.3")
def _job(cfg: DictConfig) -> None:
    try:
        run(cfg, Path(HydraConfig.get().runtime.output_dir))
    except InputError as error:
        log.error("Error: %s", error)
        raise SystemExit(1) from None


def main() -> None:
    """Run the job, or with `-m` the sweep, that the command line describes."""
    # Importing Lightning makes a million objects that live to the end. Collecting at Python's usual
    # pace, and again at exit, would walk them for over a second.
    gc.set_threshold(100_000)
    try:
        _job()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
