import numpy as np
import pytest
from support import blobs, config, read_csv, run_command, train

from datamodules.errors import InputError
from datamodules.sources import big2015, bodmas, npz
from malfit.training.config.resolving import resolve
from malfit.training.source import load_splits

FAMILIES = ["sfone", "NA", "upatre", "wabot", "small", "ganelp", "dinwod", "mira", "berbew", "null"]


def splits_of(*overrides):
    return load_splits(resolve(config(*overrides)))


def write_bodmas(folder, stem="bodmas", rows_each=2):
    rng = np.random.default_rng(0)
    names = np.array([*FAMILIES, "", "minor"])
    number = rng.permutation(np.repeat(range(12), [*(rows_each + np.arange(10)[::-1]), rows_each + 20, 1]))
    features = np.zeros((len(number), 2381), "f4")
    features[:, :60] = 3 * rng.normal(size=(12, 60))[number] + rng.normal(size=(len(number), 60))
    features[:, 626] = rng.uniform(1e9, 1.6e9, len(number))
    np.savez_compressed(folder / f"{stem}.npz", X=features, y=(names[number] != "").astype(int))
    times = ["2019-08-29 08:46:39+00:00", "2019-10-01 01:00:00.25+02:00", "2019-10-09 00:00:00+00:00", "2020-09-30"]
    lines = [f"{row:064x},{times[row % 4]},{name}" for row, name in enumerate(names[number])]
    (folder / f"{stem}_metadata.csv").write_text("\n".join(["sha,timestamp,family", *lines, ""]))
    return names[number]


def test_bodmas_by_month(tmp_path):
    families = write_bodmas(tmp_path, rows_each=40)
    common = [f"data_dir={tmp_path}", "recipe.batch_size=16"]
    splits = load_splits(resolve(config("data=bodmas_temporal", *common)))
    assert (len(splits.train.labels), splits.detection) == ((np.arange(len(families)) % 4 < 2).sum(), True)
    assert [period.split for period in splits.months] == ["validation", *["test"] * 11]
    metrics = train(tmp_path / "run", "data=bodmas_families_temporal", "data.top_families=8", "method=morse", *common)
    assert [line["month"] for line in read_csv(tmp_path / "run/months.csv")] == ["2019-10", "2020-09"]
    assert metrics["months/mean_recall"] > 0.9 > metrics["months/mean_precision"], "new families cost precision"


def test_the_bodmas_command(tmp_path):
    families = write_bodmas(tmp_path, rows_each=1500)
    done = run_command(
        "method=morse",
        "data=bodmas_imb100_noise60",
        f"data_dir={tmp_path}",
        "trainer.max_epochs=12",
        f"hydra.run.dir={tmp_path / 'run'}",
    )
    assert done.returncode == 0, done.stderr
    assert "5050 training rows, 5000 test rows" in done.stderr
    assert "12/12" in done.stderr
    assert "null (rare)" in done.stdout
    lines = read_csv(tmp_path / "run" / "predictions.csv")
    assert all(line["label"] == families[int(line["id"], 16)] for line in lines)
    assert np.mean([line["label"] == line["predicted"] for line in lines]) > 0.25


def test_bodmas_under_its_other_name(tmp_path):
    families = write_bodmas(tmp_path, "bluehex")
    samples = bodmas.read(str(tmp_path))
    assert (samples.families == families).all()
    assert ((samples.labels == "benign") == (families == "")).all()


@pytest.mark.parametrize(
    ("edit", "message"),
    [(lambda lines: lines[:-1], r"has 88 rows and .* has 87"), (lambda lines: lines[::-1], "must not be sorted")],
)
def test_bodmas_files_that_disagree(tmp_path, edit, message):
    write_bodmas(tmp_path)
    file = tmp_path / "bodmas_metadata.csv"
    header, *lines = file.read_text().splitlines()
    file.write_text("\n".join([header, *edit(lines)]))
    with pytest.raises(InputError, match=message):
        bodmas.read(str(tmp_path))


@pytest.mark.parametrize(
    ("data", "file"),
    [
        ("bodmas", "bodmas.npz"),
        ("lamda", ".parquet"),
        ("big2015", "sorted-train-features-combined.csv"),
        ("morse_pe", "real_world/malware.npz"),
        ("morse_android", "real_world/android.npz"),
    ],
)
def test_a_missing_data_set_names_file_folder_and_origin(tmp_path, data, file):
    with pytest.raises(InputError) as refusal:
        splits_of(f"data={data}", f"data_dir={tmp_path}")
    assert all(part in str(refusal.value) for part in (file, str(tmp_path), "https://"))


def test_big2015_joins_by_name(tmp_path):
    (tmp_path / "big2015").mkdir()
    (tmp_path / "big2015/sorted-train-features-combined.csv").write_text("filename,edx,entropy\n01,7,0.5\nb,8,1\n")
    (tmp_path / "big2015/trainLabels.csv").write_text('"Id","Class"\n"b",9\n"01",1\n')
    samples = big2015.read(str(tmp_path))
    assert samples.labels.tolist() == ["Ramnit", "Gatak"]
    assert samples.features.tolist() == [[7, 0.5], [8, 1]]
    (tmp_path / "big2015/trainLabels.csv").write_text('"Id","Class"\n"b",9\n')
    with pytest.raises(InputError, match="no label for 1 rows"):
        big2015.read(str(tmp_path))


@pytest.mark.parametrize(("data", "stem", "epochs"), [("morse_pe", "malware", 140), ("morse_android", "android", 100)])
def test_morse_sets_have_true_labels_and_their_own_recipe(tmp_path, data, stem, epochs):
    arrays = blobs()
    (tmp_path / "real_world").mkdir()
    np.savez(tmp_path / f"real_world/{stem}_true.npz", y_train=arrays["y_train"])
    arrays["y_train"][:42] = (arrays["y_train"][:42] + 1) % 4
    np.savez(tmp_path / f"real_world/{stem}.npz", **arrays)
    assert train(tmp_path, f"data={data}", f"data_dir={tmp_path}")["train/noise_rate"] == 42 / 462
    true_labels = [f"data={data}", f"data_dir={tmp_path}", "data.true_labels=true"]
    assert (splits_of(*true_labels).train.labels == blobs()["y_train"]).all()
    (tmp_path / f"real_world/{stem}_true.npz").unlink()
    with pytest.raises(InputError, match=f"{stem}_true.npz"):
        splits_of(*true_labels)
    cfg = config(f"data={data}")
    assert (cfg.trainer.max_epochs, cfg.backbone.hidden, cfg.method.threshold) == (epochs, [512, 512], 0.95)


@pytest.mark.parametrize("name", ["demo", "bodmas", "lamda", "big2015"])
def test_named_settings(name):
    for suffix, imbalance, rate in [
        ("", 20, 0),
        *((f"_imb{i}_noise{r}", i, r / 100) for i in (20, 100) for r in (30, 60)),
    ]:
        data = config(f"data={name}{suffix}").data
        assert (data.name, data.imbalance, data.noise_rate) == (name, imbalance, rate)


def test_demo_has_the_shape_of_bodmas():
    splits = splits_of()
    assert (splits.train.features.shape, splits.test.features.shape) == ((5050, 2381), (5000, 2381))
    assert splits.train.features.min() < 0
    assert splits.train.features.max() > 1e6


@pytest.mark.parametrize(
    ("data", "shape", "largest"), [("big2015", (4040, 103), "Kelihos_ver3"), ("lamda", (5050, 4561), "dowgin")]
)
def test_real_sets(real_data, data, shape, largest):
    splits = splits_of(f"data={data}_imb100_noise60", f"data_dir={real_data}")
    assert (splits.train.features.shape, splits.names[0]) == (shape, largest)


def with_nan(features):
    features[3, 2] = np.nan
    return features


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("X_train", with_nan, "X_train has nan in row 3, column 2"),
        ("X_test", lambda x: x.astype("f8") * 1e300, "beyond float32"),
        ("X_test", lambda x: x[:, 1:], "20 columns and X_test 19"),
        ("X_train", lambda x: x.ravel(), "rows and columns"),
        ("y_train", lambda y: y[1:], "one label for each of 462 rows"),
        ("y_train", lambda y: y + 0.5, "whole numbers"),
        ("y_test", lambda y: y.astype(str), "both be numbers"),
        ("y_train", lambda y: y.astype(object), r"astype\(str\)"),
    ],
)
def test_bad_arrays(tmp_path, key, change, message):
    arrays = blobs()
    np.savez(tmp_path / "a.npz", **{**arrays, key: change(arrays[key])})
    with pytest.raises(InputError, match=message):
        npz.read(str(tmp_path / "a.npz"))


def test_bad_archives(tmp_path):
    file = tmp_path / "a.npz"
    np.savez(file, features=[[1]])
    with pytest.raises(InputError, match=r"needs the keys X_train.* but has features"):
        npz.read(str(file))
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(InputError, match="cut short"):
        npz.read(str(file))


@pytest.mark.parametrize(
    ("labels", "expected", "ids"),
    [
        ([[1.0], [0.0], [2.0]], [1, 0, 2], [0, 1, 2]),
        ([b"zbot", b"NA", b"zbot"], ["zbot", "NA", "zbot"], [0, 1, 2]),
        ([0, -1, 1], [0, 1], [0, 2]),
        ([1, -1, 1], [1, -1, 1], [0, 1, 2]),
    ],
)
def test_label_forms(tmp_path, labels, expected, ids):
    np.savez(tmp_path / "a.npz", X=np.eye(3), y=labels)
    samples = npz.read(str(tmp_path / "a.npz"))
    assert (samples.labels.tolist(), samples.ids.tolist()) == (expected, ids)
