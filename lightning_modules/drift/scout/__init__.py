"""Scout, which the monthly protocol and `malfit month` both run. See `docs/scout.md`."""
