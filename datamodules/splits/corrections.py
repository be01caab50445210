"""Analysts' corrections, from edited copies of `suspects.csv`. Only what an analyst changed or confirmed counts."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from datamodules.errors import InputError
from datamodules.files import existing_file
from datamodules.labels.classes import whole_number
from datamodules.labels.normalising import class_key, finder, id_key
from datamodules.splits.fingerprints import FIELDS, fingerprints, from_text, label_codes
from datamodules.splits.rows import Splits
from datamodules.tables import Table

log = logging.getLogger(__name__)

_UNTRAINED = "are of test rows, or of rows that have changed or gone"
_OUTDATED = "are of rows whose label in the data has changed since"
_MOST_EDITED_SHARE, _FEW_EDITS = 0.1, 20  # Of a listing that has nothing else to show whether its rows have moved.


def corrected(splits: Splits, paths: Sequence[str]) -> Splits:
    """Set and trust the labels that the files give. Test labels are never altered."""
    labels, trusted = splits.train.labels.copy(), np.zeros(len(splits.train.labels), bool)
    for path in paths:
        table = Table(existing_file("data.corrections", path))
        for row, label in _Sheet(table, splits).corrections():
            if trusted[row] and labels[row] != label:
                name = str(splits.train.ids[row])
                raise InputError(f"{table.file} and an earlier correction differ on the id {name!r}. Mend one.")
            labels[row], trusted[row] = label, True
    log.info("%d labels are trusted, of which %d are changed.", trusted.sum(), (labels != splits.train.labels).sum())
    return replace(splits, train=replace(splits.train, labels=labels), trusted=trusted, uncorrected=splits.train.labels)


class _Sheet:
    """One file beside the data. A label is held as its `label_codes`, and an empty cell as 0.

    Attributes:
        lines, signed: Each line's fingerprint, and whether it has one.
        rows: Each training row's fingerprint.
        by_id: For each line, the training row with its id, or -1.
    """

    def __init__(self, table: Table, splits: Splits) -> None:
        if not table.has("corrected") and not table.has("given"):
            raise InputError(
                f"{table.file} needs a column `corrected`, or the `given` of suspects.csv. {table.listing()}"
            )
        self.table, self.splits, self.ids, self.rows = table, splits, table.text("id").tolist(), fingerprints(splits)
        self.given, self.filled, self.suggested = map(self._labels, ["given", "corrected", "suggested"])
        self.wanted = np.where(self.filled, self.filled, self.given)
        self.lines, self.signed = np.zeros(len(self.ids), FIELDS), np.zeros(len(self.ids), bool)
        if table.has("fingerprint"):
            self.lines, self.signed = from_text(table.cells("fingerprint"))
        self.in_train, self.in_test = (finder(side.ids, id_key) for side in (splits.train, splits.test))
        row_of = {str(name): row for row, name in enumerate(splits.train.ids.tolist())}
        self.by_id = np.array([row_of.get(name, -1) for name in self.ids])
        self.are_row_numbers = splits.train.ids.dtype.kind == "i"

    def corrections(self) -> Iterator[tuple[int, int]]:
        """Each training row that the file corrects or confirms, and its class."""
        names = self.splits.names[: self.splits.class_count].astype(str).tolist()
        class_of = {code: number for number, code in enumerate(label_codes(names, self.splits).tolist())}
        comparable = self.signed & (self.lines["layout"] == self.rows["layout"][0])
        have_moved = self._have_moved(comparable)
        if not len(answered := np.flatnonzero(self._answered())):
            raise InputError(
                f"{self.table.file} corrects nothing. Change a row's `given`, or fill a new column `corrected`."
            )
        skipped, taken = Counter[str](), set[int]()
        for line in answered.tolist():
            if self.wanted[line] not in class_of:
                cell = str(self.table.cells("corrected" if self.filled[line] else "given")[line])
                raise self._refusal(
                    f"{cell!r}, for id {self.ids[line]!r}, is no family of this data. Add it to the data"
                )
            row = self._by_content(line, taken) if comparable[line] and have_moved else self._by_name(line)
            if row is None:
                skipped[_UNTRAINED] += 1
            elif comparable[line] and self.lines["content"][line] != self.rows["content"][row]:
                raise self._refusal(
                    f"the row with the id {self.ids[line]!r} has other features than the line was written for. If it "
                    "is the same sample, put its label under `corrected` and clear its `fingerprint`"
                )
            elif (source := self._source(line)) and self.rows["source"][row] not in (source, self.wanted[line]):
                skipped[_OUTDATED] += 1
            else:
                taken.add(row)
                yield row, class_of[self.wanted[line]]
        for reason, count in skipped.items():
            log.warning("%d corrections in %s %s, and are left out.", count, self.table.file, reason)

    def _labels(self, column: str) -> np.ndarray:
        if not self.table.has(column):
            return np.zeros(len(self.ids), np.uint32)
        spellings, numbers = self.table.distinct(column)
        class_of, names = finder(self.splits.names, class_key), self.splits.names.astype(str)
        found = (class_of(text) or class_of(whole_number(text) or text) for text in spellings)
        labels = [str(names[own[0]]) if len(own) == 1 else text for own, text in zip(found, spellings, strict=True)]
        return (label_codes(labels, self.splits) * ~np.isin(spellings, ["", "?"]))[numbers]

    def _source(self, line: int) -> int:
        """The label that the data had when the line was written, or 0 if the line does not tell."""
        if self.signed[line]:
            return int(self.lines["source"][line])
        return int(self.given[line]) if self.filled[line] else 0

    def _answered(self) -> np.ndarray:
        """Flag the lines that an analyst has filled or changed, or that show an earlier correction."""
        shown, source = self.lines["shown"], self.lines["source"]
        edited = np.where(self.signed, (self.given != shown) | (shown != source), self._differs() & ~self._untouched())
        return (self.filled != 0) | (edited & (self.given != 0))

    def _differs(self) -> np.ndarray:
        """Flag the lines whose `given` is not the label of the row with their id."""
        now = np.where(self.by_id >= 0, self.rows["source"][self.by_id], 0)
        test = label_codes(self.splits.names.astype(str).tolist(), self.splits)[self.splits.test.labels]
        for line in np.flatnonzero((self.by_id < 0) & ~self.signed).tolist():
            rows, tested = self.in_train(self.ids[line]), self.in_test(self.ids[line])
            now[line] = self.rows["source"][rows[0]] if rows else test[tested[0]] if tested else 0
        return (self.given != now) & (self.given != 0)

    def _untouched(self) -> np.ndarray:
        """Flag the lines that, without a fingerprint, still prove that their `given` is the one that was shown.

        A score is below 0.5 just where the shown label was the suggested one. So where it is above, and the data now
        has the suggested label, it is the data that has changed.
        """
        if self.signed.all() or not self.table.has("score") or not self.table.has("suggested"):
            return np.zeros(len(self.ids), bool)
        score, agrees = self.table.numbers([self.table.column("score")], True).ravel(), self.given == self.suggested
        is_mended = (self.by_id >= 0) & (self.rows["source"][self.by_id] == self.suggested)
        return ((score < 0.5) & agrees) | ((score > 0.5) & ~agrees & is_mended)

    def _have_moved(self, comparable: np.ndarray) -> bool:
        """Whether row numbers now stand for other rows. It is an error unless their content can find them again."""
        if not self.are_row_numbers:
            return False
        rows, found = self.rows[self.by_id], self.by_id >= 0
        if comparable.any():
            if (
                not np.isin(self.lines["content"][comparable], self.rows["content"]).any()
                and comparable.sum() > _FEW_EDITS
            ):
                raise self._refusal("none of its rows is among the training rows. Is it from a run on other data?")
            return bool((comparable & found & (self.lines["content"] != rows["content"])).any())
        if self.signed.any():
            raise self._refusal(
                "its ids are row numbers, and the data's columns have changed, so its rows cannot be found by content. "
                "If no row has been added, removed or moved, put the labels under `corrected` and delete `fingerprint`"
            )
        differs, listed = found & self._differs(), (found & (self.given != 0)).sum()
        contradicted = differs & (self._untouched() | ((self.filled != 0) & (self.wanted != rows["source"])))
        are_many = listed > differs.sum() > max(_FEW_EDITS, _MOST_EDITED_SHARE * listed) and not self.table.has("score")
        if are_many or contradicted.any():
            raise self._refusal(
                "its ids are row numbers, and the data's labels under them are not those that it lists. Rows may have "
                "been added, removed or sorted. Train again on the data as it is, and correct that run's suspects.csv"
            )
        log.warning("%s has no fingerprints, so its row numbers are taken to mean the same rows.", self.table.file)
        return False

    def _by_name(self, line: int) -> int | None:
        name = self.ids[line]
        rows, tested = self.in_train(name), self.in_test(name)
        if tested and self.table.has("predicted"):  # A copy of predictions.csv, where row numbers are those of X_test.
            return None
        if len(rows) > 1 and self.signed[line]:
            rows = [row for row in rows if self.rows["content"][row] == self.lines["content"][line]] or rows
        if len(rows) > 1 or not (rows or tested):
            problem = "several training rows have" if rows else "no row has"
            raise self._refusal(f"{problem} the id {name!r}. Has a spreadsheet changed it, or the data changed?")
        return rows[0] if rows else None

    def _by_content(self, line: int, taken: set[int]) -> int | None:
        """Of identical rows, a free one with the line's label, as near its old place as can be."""
        (contents, order), content = self._sorted_contents, self.lines["content"][line]
        rows = order[contents.searchsorted(content) : contents.searchsorted(content, "right")].tolist()
        place, source = int(whole_number(self.ids[line]) or 0), self.lines["source"][line]

        def distance(row: int) -> tuple[bool, int]:
            return self.rows["source"][row] != source, abs(self.splits.train.ids[row] - place)

        return min((row for row in rows if row not in taken), key=distance, default=None)

    @cached_property
    def _sorted_contents(self) -> tuple[np.ndarray, np.ndarray]:
        order = self.splits.contents.argsort()
        return self.splits.contents[order], order

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"{self.table.file}: {problem}{'.' * (problem[-1] != '?')}")
