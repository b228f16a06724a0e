import io

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from PIL import Image
from safetensors.numpy import save_file

from gaspath.models import model_file
from gaspath.models.errors import InputError
from gaspath.models.transfer import grad_cam
from gaspath.models.transfer.cnn1d import Cnn1d, Source
from gaspath.models.transfer.image import ImageNamer
from gaspath.models.transfer.pretrained import load_resnet
from gaspath.models.transfer.resnet import ResNet


def peaks(features, at, each, seed):
    """Class k is a peak on feature at[k], in unit noise."""
    rng = np.random.default_rng(seed)
    label = np.repeat(np.arange(len(at)), each)
    size = rng.uniform(8, 16, (len(label), 1))
    return size * np.eye(features)[at][label] + rng.normal(size=(len(label), features)), label


AT = [1, 7, 13]
TRAIN, TEST, OTHER = peaks(15, AT, 5, 0), peaks(15, AT, 10, 1), peaks(9, [0, 2, 4, 6, 8], 30, 2)


@pytest.fixture(scope="module")
def imagenet():
    return load_resnet()


@pytest.fixture(scope="module")
def namers(imagenet):
    return {
        "no transfer": Cnn1d(3).fit(*TRAIN),
        "cnn1d": Cnn1d(3).fit(*TRAIN, Source(*OTHER, 15)),
        "imagenet": ImageNamer(imagenet, 3).fit(*TRAIN),
        "other plots": ImageNamer(ResNet.trained_on(*OTHER, None), 3).fit(*TRAIN),
    }


@pytest.fixture(params=["no transfer", "cnn1d", "imagenet", "other plots"])
def namer(request, namers):
    return namers[request.param]


def test_a_namer_names_unseen_cases(namer):
    causes = namer.predict_proba(TEST[0])
    assert causes.shape == (30, 4) and np.allclose(causes.sum(axis=1), 1)
    assert (causes.argmax(axis=1) == TEST[1]).mean() >= 0.9
    assert namer.predict_proba(np.empty((0, 15))).shape == (0, 4)


def test_a_saved_namer_gives_the_same_bits_in_any_batch(namer, tmp_path):
    model_file.save(namer, tmp_path / "namer")
    loaded = model_file.load(tmp_path / "namer")
    alone = np.concatenate([loaded.predict_proba(row[None]) for row in TEST[0][:8]])
    assert np.array_equal(alone, namer.predict_proba(TEST[0])[:8])


def test_fine_tuning_starts_from_the_source_and_leaves_it_alone():
    source = Source(*OTHER, 15, seed=1)
    before = source.convolutions["third.weight"].copy()
    tuned, fresh = Cnn1d(3).fit(*TRAIN, source), Cnn1d(3).fit(*TRAIN)
    likeness = [np.corrcoef(before.ravel(), n.weights_["third.weight"].ravel())[0, 1] for n in (tuned, fresh)]
    assert likeness[0] > 0.8 and abs(likeness[1]) < 0.1
    assert np.array_equal(source.convolutions["third.weight"], before)
    assert len(tuned.columns_) == 9 and set(AT) <= set(tuned.columns_)


def test_the_resnet_computes_what_timm_does(imagenet):
    # From timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True) on the same plot.
    maps = imagenet.maps(np.array([1.0, -4, 9, 0, 2, -7]))
    assert maps[0, :4].amax(dim=(1, 2)).tolist() == pytest.approx([6.0853, 1.76, 4.1784, 4.4499], abs=2e-3)
    assert maps.mean().item() == pytest.approx(1.1681, abs=2e-3)


@pytest.mark.parametrize("cause", range(3))
def test_grad_cam_points_at_the_peak(namers, cause):
    heat = namers["imagenet"].attention(12 * np.eye(15)[AT[cause]], cause).sum(axis=0)
    assert abs((heat.argmax() + 0.5) / len(heat) - (AT[cause] + 1) / 16) < 0.15


def test_only_an_image_namer_has_a_picture(namers):
    picture = Image.open(io.BytesIO(grad_cam(namers["imagenet"], TEST[0][0])))
    assert (picture.format, picture.size) == ("PNG", (384, 192))
    assert grad_cam(namers["cnn1d"], TEST[0][0]) is None and grad_cam(None, TEST[0][0]) is None


def test_weights_come_from_a_folder(namers, tmp_path):
    body = namers["other plots"].body
    save_file(body.weights, tmp_path / "model.safetensors")
    assert torch.equal(load_resnet(tmp_path).maps(TEST[0][0]), body.maps(TEST[0][0]))


def test_unusable_weights_are_refused_with_a_remedy(tmp_path):
    with pytest.raises(InputError, match=r"Cannot get the weights[\s\S]*--weights"):
        load_resnet(tmp_path)
    with pytest.raises(InputError, match="Cannot get the weights"):
        load_resnet(tmp_path / "misspelt")
    (tmp_path / "model.safetensors").write_text("not weights at all")
    with pytest.raises(InputError, match="not in the safetensors format"):
        load_resnet(tmp_path)
    save_file({"encoder.weight": np.zeros(3, np.float32)}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="plain ResNet"):
        load_resnet(tmp_path)
