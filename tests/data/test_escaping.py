"""Names that a spreadsheet, a page, LaTeX, Hydra or a terminal would act on."""

import csv
import re

import numpy as np
import pytest
from support import read_csv, train

import malfit
from datamodules.tables import Table
from malfit.commands.audit import audit
from malfit.commands.predict import predict_to
from malfit.commands.report.write import write_report
from malfit.commands.source import Source

NAMES = ["=cmd|' /C calc'!A0", "<script>[b]", r"$\bad{$", "${oc.env:HOME}", "\x1b[2Jx", "'@x", "-1+1"]


@pytest.mark.filterwarnings("error:Glyph")
def test_names_stay_text_from_the_table_to_the_report(tmp_path, capsys):
    file = tmp_path / "=<i>\\x${seed}\x1b.csv"
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["id", "label", *NAMES])
        for number in range(70):
            name = NAMES[number % 7]
            writer.writerow([f"+{number}", name.replace("'@", "''@"), *(int(name == own) for own in NAMES)])
    (tmp_path / "b.csv").write_bytes(file.read_bytes())
    options = ["data=table", "data.label=label", "data.id=id", "method=logistic_regression"]
    options.append("data.keep_copies_together=false")
    run = tmp_path / "sweep/a"
    train(run, *options, "data.path='{}'".format(str(file).replace("${", r"\${")))
    train(tmp_path / "sweep/b", *options, f"data.path={tmp_path}/b.csv")
    predict_to(run, [file], run / "verdicts.csv", jobs=1, id="id")
    report = write_report(tmp_path / "sweep")
    assert "\x1b" not in capsys.readouterr().out + report + audit(Source(file, id="id"), None)

    for written in (tmp_path / "sweep").rglob("*.csv"):
        assert not [cell for line in read_csv(written) for cell in line.values() if re.match(r"[=+@-]", cell)]
    page, latex = ((tmp_path / f"sweep/report.{ending}").read_text("utf-8") for ending in ("html", "tex"))
    assert "=&lt;i&gt;\\x${seed}\\x1b.csv" in page
    assert r"=$<$i$>$\textbackslash{}x\$\{seed\}" in latex
    assert r"=\<i\>\\x\${seed}" in report

    model = malfit.load(run)
    assert (model.classes.tolist(), model.features.columns) == (sorted(NAMES), NAMES)
    verdicts = Table(run / "verdicts.csv")
    assert (verdicts.text("verdict").tolist(), verdicts.text("path")[1]) == (NAMES * 10, "+1")
    assert np.unique(Table(run / "suspects.csv").text("given")).tolist() == sorted(NAMES)
