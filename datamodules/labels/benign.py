"""Which of two classes is benign. It is taken from their names or their column's name, and never guessed."""

import re

import numpy as np

from datamodules.errors import InputError, check_choice
from datamodules.io.escaping import printable
from datamodules.labels.normalising import class_key, normalised

_BENIGN = {"benign", "benignware", "goodware", "good", "clean", "cleanware", "normal", "safe", "legitimate", "legit"}
_MALWARE = {"malware", "malicious", "bad", "infected"}
_NEGATED = re.compile(r"(?:not?|non)[ _-]?(\w+)")
# A letter alone settles nothing: B is benign beside M, and bad beside G.
_LETTERS = {("b", "m"), ("b", "s"), ("g", "m")}
_FALSE, _TRUE = {"0", "-1", "false", "no", "n", "f"}, {"1", "true", "yes", "y", "t"}
_SAYS_BENIGN = re.compile(
    r"benign|legit|good|(?<!un)(clean(?!\w*.?label)|safe|trust)|(?<!ab)normal(?!i)|whitelist|allow|harmless|genuine"
    r"|innocent|undetected|(?<![a-z])(is.?)?(ok(ay)?|valid|pass(ed)?)(?![a-z])"
    r"|(?<![a-z])(is.?)?(not?|non).?(mal|infect|virus|bad|threat|detect)"
)
_SAYS_MALWARE = re.compile(r"malware|malicious|infected|virus|ransom|(?<![a-z])(is.?)?bad|threat|unsafe|harmful")


def malice(name: str) -> int:
    """1 for a word that can only mean malware, -1 for one that can only mean benign, and else 0."""
    word = class_key(name)
    if word not in _BENIGN and (negated := _NEGATED.fullmatch(word)):
        return -malice(negated[1])
    return (word in _MALWARE) - (word in _BENIGN)


def benign_class(names: np.ndarray, given: object, column: object = None, key: str = "data.benign") -> str:
    """The class that is `given` under `key`, or else the one that the names and their `column` point to."""
    if (found := known_benign(names, given, column, key)) is None:
        one, other = names.astype(str).tolist()
        where = "" if column is None else f", in column {str(column)!r},"
        raise InputError(f"Which of {one!r} and {other!r}{where} is benign? Name it with {key}=NAME.")
    return found


def known_benign(names: np.ndarray, given: object, column: object = None, key: str = "data.benign") -> str | None:
    """As `benign_class`, but None where nothing settles it."""
    texts: list[str] = names.astype(str).tolist()
    if given is not None:
        check_choice(key, found := next((t for t in texts if class_key(t) == class_key(str(given))), given), texts)
        return str(found)
    heading = "" if column is None else normalised(str(column))
    return next(
        (one for one, other in (texts, texts[::-1]) if _is_benign(normalised(one), normalised(other), heading)), None
    )


def announce(names: np.ndarray, benign: str | None) -> str:
    """A sentence that says which of two classes is malware."""
    if benign is None:
        return "The labels do not say which class is malware. Name the other with data.benign=NAME."
    (malware,) = set(names.astype(str).tolist()) - {benign}
    return f"The malware class is '{printable(malware)}', and the benign class is '{printable(benign)}'."


def _is_benign(name: str, other: str, column: str) -> bool:
    if malice(name) or malice(other):
        may_be = name in {*_FALSE, "other", "none", "negative"} or bool(_SAYS_BENIGN.search(name))  # And is no family.
        return malice(name) < malice(other) and (malice(name) < 0 or may_be)
    says_benign = bool(_SAYS_BENIGN.search(column))
    says_malware = bool(_SAYS_MALWARE.search(_SAYS_BENIGN.sub(" ", column)))
    if name in ("0", "-1") and other not in _FALSE:  # The field's convention, unless the column contradicts it.
        return not says_benign and not _SAYS_BENIGN.search(other)
    if name in _FALSE and other in _TRUE:
        return says_malware and not says_benign
    if name in _TRUE - {"1"} and other in _FALSE:
        return says_benign and not says_malware
    return (name, other) in _LETTERS
