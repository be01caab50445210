import io

import numpy as np
import pytest
import torch
from PIL import Image
from support import NEURAL, board, quick, train

import malfit
from datamodules.errors import InputError
from datamodules.raw import contents_of, raw_matrix
from lightning_modules import backbones

MALCONV = ["backbone=malconv", "backbone.window=8", "backbone.filters=8", "data.length=400"]
NARROW = ["backbone.channels=2", "backbone.side=32"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Files, and the same as images, whose classes use different bytes."""
    root, rng = tmp_path_factory.mktemp("raw"), np.random.default_rng(0)
    for number in range(40):
        cells = (rng.integers(3, size=400) + 200 * (number % 2)).astype("u1")
        for kind in ("files", "images"):
            (root / kind / str(number % 2)).mkdir(parents=True, exist_ok=True)
        (root / f"files/{number % 2}/{number}").write_bytes(cells[: 400 - 3 * number].tobytes())
        Image.fromarray(cells.reshape(20, 20)).save(root / f"images/{number % 2}/{number}.png")
    (root / "images/0/notes.txt").write_text("no image")
    return {kind: [f"data={kind}", f"data.path={root / kind}"] for kind in ("files", "images")}


def test_raw_rows_keep_their_bytes():
    contents = [b"", b"\0\xff\0", b"too long"]
    assert list(contents_of(raw_matrix(contents, 4))) == [b"", b"\0\xff\0", b"too "]


@pytest.mark.parametrize(
    ("spec", "parameters"),
    [
        ({"name": "resnet50"}, 25_557_032),
        ({"name": "vgg16", "hidden": [4096, 4096], "dropout": 0.5}, 138_365_992 - 4224),
    ],
)
def test_the_published_sizes(spec, parameters):
    """On ImageNet. VGG's convolutions have no bias before BatchNorm."""
    with torch.device("meta"):
        network = backbones.build(spec | {"features": "rgb", "side": 224, "channels": 64}, 3 * 224**2, 1000)
    assert sum(own.numel() for own in network.parameters()) == parameters


def test_malconv_equals_the_plain_network_and_its_gradient():
    torch.manual_seed(0)
    network = backbones.build({"name": "malconv", "embedding": 3, "window": 5, "filters": 4, "hidden": [6]}, 200, 2)
    rows = torch.randint(1, 257, (3, 200), dtype=torch.int16)
    weight = network.convolve.weight.view(8, 5, 3).transpose(1, 2)
    maps = torch.nn.functional.conv1d(network.embed(rows.long()).transpose(1, 2), weight, network.convolve.bias, 5)
    both = network(rows), network.tail((maps[:, :4] * maps[:, 4:].sigmoid()).amax(2))
    torch.testing.assert_close(*both)
    torch.testing.assert_close(
        *(torch.autograd.grad(logits.square().sum(), [*network.parameters()]) for logits in both)
    )


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("files", [*MALCONV, "transform=default"]),
        ("files", ["backbone=vgg16", *NARROW, "backbone.hidden=[16]", "backbone.dropout=0", "data.length=400"]),
        ("images", ["backbone=resnet50", *NARROW, "data.side=20", "transform=default"]),
    ],
)
def test_each_learns_predicts_and_draws_grad_cam(tmp_path, folders, kind, options):
    metrics = train(tmp_path, *folders[kind], *options, "method=vanilla", "method.lr=0.01", "method.batch_size=8")
    assert metrics["test/accuracy"] > 0.85
    verdicts = malfit.predict(tmp_path, folders[kind][1].removeprefix("data.path=") + "/1")
    assert np.mean([verdict.verdict for verdict in verdicts]) > 0.7
    (picture,) = board(tmp_path).Images("grad_cam/0")
    assert Image.open(io.BytesIO(picture.encoded_image_string)).size == (
        224 * (2 + ("transform=default" in options)),
        224,
    )


@pytest.mark.parametrize("name", NEURAL)
def test_every_neural_method_takes_raw_input(tmp_path, folders, name):
    image = ["backbone=vgg16", *NARROW, "backbone.hidden=[4]", "data.length=400", "data.rows_each=6"]
    for options in [MALCONV, image] if name in ("morse", "mentormix") else [MALCONV]:
        train(tmp_path, *folders["files"], *options, *quick(name), "recipe.epochs=4", "data.rows_each=12")
        assert malfit.load(tmp_path).features.name == "bytes"


def test_raw_input_and_backbones_must_match(tmp_path, folders, npz):
    for options, message in [([*npz, "backbone=malconv"], "takes raw input"), (folders["images"], "backbone=resnet50")]:
        with pytest.raises(InputError, match=message):
            train(tmp_path, *options)
