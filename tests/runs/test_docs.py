import re
import shlex
import shutil
import subprocess
import sys

from support import ROOT, SMALL, blobs, read_csv

from malfit.report.write import write_report


def test_the_example_of_a_new_method_and_data_set(tmp_path):
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    for package in ("callbacks", "conf", "datamodules", "lightning_modules", "training"):
        shutil.copytree(ROOT / package, tmp_path / package)
    shutil.copy(ROOT / "train.py", tmp_path)
    for file, content in re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL):
        (tmp_path / file).write_text(content)
    arrays = blobs(sizes=[100] * 3, width=3)
    lines = [
        f"{n:x},f{y},{a},{b},{c}"
        for n, (y, (a, b, c)) in enumerate(zip(arrays["y_train"], arrays["X_train"], strict=True))
    ]
    (tmp_path / "lab.csv").write_text("\n".join(["sha256,family,api_a,api_b,api_c", *lines]))

    _, *arguments = shlex.split(re.search(r"```sh\n(.*)", page)[1])
    subprocess.run([sys.executable, *arguments, *SMALL, "method.lr=0.01", "data_dir=."], cwd=tmp_path, check=True)
    write_report(tmp_path / "study")
    vanilla, smoothing = read_csv(tmp_path / "study/report.csv")
    assert (vanilla["method"], smoothing["method"], smoothing["seeds"]) == ("vanilla", "smoothing", "2")
    assert float(smoothing["test/accuracy_mean"]) > 0.7


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [page.parent / link for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [link for link in links if not link.exists()] == []
