"""The steps of `scout`, which the monthly protocol and `malfit month` both take. See `docs/scout.md`."""
