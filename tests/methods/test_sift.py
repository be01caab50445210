import csv

import numpy as np
import pytest
import torch
from support import blobs, method_on, read_csv, save_npz, train

import malfit
from datamodules.errors import InputError
from lightning_modules.noise.sift.posterior import Noise, class_balance, fit_ridge


def test_left_out_scores_equal_those_of_a_fit_without_the_row():
    torch.manual_seed(0)
    rows, soft = torch.randn(30, 4), torch.randn(30, 3).softmax(1)
    ridge, targets = fit_ridge(rows, soft, 2, 0.5), (soft * class_balance(soft, 0.5))[1:]
    gram = rows[1:].T @ (rows[1:] * targets.sum(1, keepdim=True)) + 2 * torch.eye(4)
    torch.testing.assert_close(ridge.scores[0], rows[0] @ torch.linalg.solve(gram, rows[1:].T @ targets))
    torch.testing.assert_close(ridge.leverage[0], rows[0] @ torch.linalg.solve(gram, rows[0]))


def test_bayes_rule():
    noise = Noise(torch.tensor([[0.9, 0.1], [0.4, 0.6]]), torch.tensor([0.8, 0.2]), 1)
    assert noise.posterior(torch.zeros(1, 2), torch.tensor([1]))[0].tolist() == pytest.approx([0.08 / 0.2, 0.12 / 0.2])


@pytest.mark.parametrize("rate", [0, 0.3])
def test_it_finds_the_noise_that_it_is_not_told(tmp_path, rate):
    data = [
        *save_npz(tmp_path / "a.npz", blobs(sizes=(400, 400, 400, 20))),
        f"data.noise_rate={rate}",
        "data.noise_type=pair",
    ]
    metrics = train(tmp_path, *data, "method=sift")
    assert metrics["test/accuracy"] > 0.97 and metrics.get("train/suspects_average_precision", 1) > 0.99
    _, second, _, rare = read_csv(tmp_path / "noise.csv")
    assert float(second["wrong_share"]) == pytest.approx(rate, abs=0.05)
    assert not rate or (second["most_often"], rare["most_often"]) == ("0", "2")


@pytest.mark.parametrize(("sizes", "width"), [([100, 100], 2), ([6] * 150, 30), ([2, 1], 3)])
def test_one_default_serves_few_columns_many_classes_and_few_rows(tmp_path, sizes, width):
    arrays = blobs(sizes=sizes, width=width)
    if width == 2:  # A ring around a disc, which no line separates.
        for side in ("train", "test"):
            points = np.random.default_rng(0).normal(size=arrays[f"X_{side}"].shape)
            radii = np.where(arrays[f"y_{side}"], 4 / np.linalg.norm(points, axis=1), 0.4)
            arrays[f"X_{side}"] = points * radii[:, None]
    assert train(tmp_path, *save_npz(tmp_path / "a.npz", arrays), "method=sift")["test/accuracy"] > 0.9 * (
        len(sizes) > 2 or width == 2
    )


def test_a_family_left_out_is_unknown_and_the_rate_holds(tmp_path):
    arrays = blobs(sizes=[1000] * 5)
    new, (rows, labels) = arrays["y_train"] == 4, (arrays["X_train"], arrays["y_train"])
    train(tmp_path, *save_npz(tmp_path / "a.npz", {"X": rows[~new][:3000], "y": labels[~new][:3000]}), "method=sift")
    assert malfit.load(tmp_path).unknown(rows[~new][3000:], 0.1).mean() == pytest.approx(0.1, abs=0.05)
    np.savez(tmp_path / "new.npz", X=rows[new])
    for rate, share in [(0.05, 1), (0, 0), (None, 0)]:
        verdicts = malfit.predict(tmp_path, tmp_path / "new.npz", unknown_rate=rate)
        assert np.mean([verdict.verdict == "(unknown)" for verdict in verdicts]) == pytest.approx(share, abs=0.02)
    train(tmp_path, *save_npz(tmp_path / "a.npz", blobs()), "method=svm")
    with pytest.raises(InputError, match="method=sift"):
        malfit.load(tmp_path).unknown(rows, 0.05)


def test_corrections_are_trusted(tmp_path):
    arrays = blobs(sizes=[100] * 3)
    names = np.array(["=a", "NA", "c"])
    options = [*save_npz(tmp_path / "a.npz", {"X": arrays["X_train"], "y": names[arrays["y_train"]]}), "method=sift"]
    train(tmp_path, *options)
    lines = read_csv(tmp_path / "suspects.csv")
    edited, filled, confirmed = [line for line in lines if line["given"] == "c"][:3]

    def rerun(*changed):
        with (tmp_path / "edited.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, [*lines[0], "corrected"], delimiter=";")
            writer.writeheader()
            writer.writerows([*(line for line in lines if line["id"] not in [own["id"] for own in changed]), *changed])
        train(tmp_path, *options, f"data.corrections={tmp_path}/edited.csv")
        return {
            line["id"]: (line["given"], line["suggested"], float(line["score"]))
            for line in read_csv(tmp_path / "suspects.csv")
        }

    after = rerun(edited | {"given": "'=a"}, filled | {"corrected": " na"}, confirmed | {"corrected": "c"})
    assert [after[line["id"]] for line in (edited, filled, confirmed)] == [
        ("'=a", "'=a", 0),
        ("NA", "NA", 0),
        ("c", "c", 0),
    ]
    for changed, message in [
        ((), "corrects nothing"),
        ([filled | {"corrected": "d"}], "no family"),
        ([filled | {"id": "1E+05", "corrected": "c"}], "no row has"),
    ]:
        with pytest.raises(InputError, match=message):
            rerun(*changed)


def test_it_can_train_the_first_model_of_a_monthly_run(tmp_path, months):
    noisy = [*months, "data.noise_rate=0.2", "data.noise_type=symmetric", "labels_per_month=9"]
    assert train(tmp_path, *noisy, "method=morph", "learner=sift")["months/mean_f1"] > 0.8
    assert malfit.load(tmp_path).predict([[0] * 8]).tolist() == [0]


def test_an_adapted_model_does_not_tell_unknown_families(tmp_path, months):
    train(tmp_path, *months, "method=active", "learner=sift", "labels_per_month=5", "data.test_months=2020-03")
    with pytest.raises(InputError, match="adapting monthly method"):
        malfit.load(tmp_path).unknown(np.zeros((1, 8)), 0.2)


@pytest.mark.parametrize(("rows", "steps", "size"), [(160, 20, 8), (1280, 32, 40), (6400, 100, 64)])
def test_batches_grow_with_the_rows_up_to_a_limit(rows, steps, size):
    method = method_on(np.arange(rows) % 2, "method=sift", "method.epoch_share=1", "recipe.batch_size=8")
    method.before_training(None)
    assert [len(batch) for batch in method.batches()] == [size] * steps
