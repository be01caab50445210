# Bare messages on standard error, and timed ones in the run's train.log.
version: 1
formatters:
  bare: {format: "%(message)s"}
  timed: {format: "%(asctime)s %(levelname)s %(message)s"}
handlers:
  console: {class: logging.StreamHandler, formatter: bare, stream: "ext://sys.stderr"}
  file:
    class: logging.FileHandler
    formatter: timed
    filename: ${hydra.runtime.output_dir}/${hydra.job.name}.log
root: {level: INFO, handlers: [console, file]}
disable_existing_loggers: false
