"""The plain network, which believes every label."""

from lightning_modules.base import Method


class Vanilla(Method):
    """Cross-entropy on the given labels. With `method.reweight=true` it is `method=reweighted`."""
