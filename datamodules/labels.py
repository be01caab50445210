"""What class names mean."""

import re

import numpy as np

from datamodules.errors import InputError, check_choice
from datamodules.folding import folded

_BENIGN = {"benign", "benignware", "goodware", "good", "clean", "normal", "safe", "legitimate", "b", "0", "-1"}
_MALWARE = {"malware", "malicious", "bad", "infected", "s", "m"}


def as_labels(names: np.ndarray) -> np.ndarray:
    """Whole numbers if all are, so that 2, 2.0 and 10 group and sort as they would in an .npz file."""
    spellings, numbers = np.unique(names, return_inverse=True)
    found = [re.fullmatch(r"(-?(?:0|[1-9]\d{0,17}))(?:[.,]0*)?|", spelling) for spelling in spellings]
    if not all(found):
        return names
    values = np.array([int(match[1] or -1) for match in found if match])
    if "" in spellings and set(values.tolist()) == {-1, 1}:  # An empty cell must not join the class -1.
        return names
    return values[numbers]


def malice(name: str) -> int:
    """1 for a usual name of malware, -1 for one of benign samples, and else 0."""
    return (folded(name) in _MALWARE) - (folded(name) in _BENIGN)


def benign_class(names: np.ndarray, given: object = None, key: str = "data.benign") -> str:
    """Which of two classes is not malware: the one `given`, or as their names say."""
    texts = names.astype(str).tolist()
    if given is not None:
        check_choice(key, found := next((t for t in texts if folded(t) == folded(str(given))), given), texts)
        return str(found)
    ranks = list(map(malice, texts))
    if ranks[0] == ranks[1]:
        raise InputError(f"Which of {texts[0]!r} and {texts[1]!r} is not malware? Name it with {key}=NAME.")
    return str(texts[ranks[1] < ranks[0]])
