"""Train a malware classifier: `python train.py method=morse data=bodmas_imb100_noise60`."""

import sys

import hydra
from omegaconf import DictConfig, OmegaConf

from datamodules.runtime.process import as_program
from malfit.training.config.overrides import quoted
from malfit.training.config.resolving import job_name
from malfit.training.launching import launch, ranks

OmegaConf.register_new_resolver("job_name", job_name, replace=True)


@hydra.main(config_path="pkg://conf", config_name="config", version_base="1.3")
def _job(cfg: DictConfig) -> float | None:
    return launch.start(cfg)


def main() -> None:
    """Run the job, or with `-m` the sweep, that the command line describes."""
    with as_program():
        if ranks.launched_rank().rank:
            launch.follow()
        else:
            sys.argv[1:] = quoted(sys.argv[1:])
            with ranks.leading():
                _job()


if __name__ == "__main__":
    main()
