# Bare messages on standard error. The run writes its own train.log, once the folder is its own.
version: 1
formatters:
  bare: {format: "%(message)s"}
handlers:
  console: {class: logging.StreamHandler, formatter: bare, stream: "ext://sys.stderr"}
root: {level: INFO, handlers: [console]}
disable_existing_loggers: false
