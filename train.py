"""Train a malware classifier: `python train.py method=morse data=bodmas_imb100_noise60`."""

import gc
import signal
import sys

import hydra
from omegaconf import DictConfig, OmegaConf

from training import launch, ranks
from training.config import job_name

OmegaConf.register_new_resolver("job_name", job_name, replace=True)


@hydra.main(config_path="pkg://conf", config_name="config", version_base="1.3")
def _job(cfg: DictConfig) -> None:
    launch.start(cfg)


def main() -> None:
    """Run the job, or with `-m` the sweep, that the command line describes."""
    # Importing Lightning makes a million objects that live to the end. Collecting at Python's usual
    # pace, and again at exit, would walk them for over a second.
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that clean-ups run.
    try:
        if ranks.launched_place().rank:
            launch.follow()
        else:
            with ranks.leading():
                _job()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
