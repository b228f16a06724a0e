"""ResNet weights from the Hugging Face hub or a folder. Only safetensors files are read: they hold no code."""

from pathlib import Path

import numpy as np

from gaspath.models.errors import InputError
from gaspath.models.transfer.network import MISSING
from gaspath.models.transfer.resnet import STAGES, ResNet

try:
    from huggingface_hub import hf_hub_download
    from safetensors import SafetensorError
    from safetensors.torch import load_file
except ImportError as error:
    raise InputError(MISSING.format(error)) from error

IMAGENET = "timm/resnet18.a1_in1k"
FILE = "model.safetensors"
_REMEDY = (
    f"Give --weights a timm ResNet's name on the Hugging Face hub, such as {IMAGENET}, or a folder with its {FILE}."
)


def load_resnet(weights: str | Path = IMAGENET) -> ResNet:
    path = Path(weights)
    try:
        if not path.exists():
            path = Path(hf_hub_download(str(weights), FILE))
        stored = load_file(path / FILE if path.is_dir() else path)
    except SafetensorError as error:
        raise InputError(f"{weights} is not in the safetensors format ({error}). {_REMEDY}") from error
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot get the weights {weights}: {reason}\n{_REMEDY}") from error
    body = {
        name: tensor.float().numpy()
        for name, tensor in stored.items()
        if name.split(".")[0] in ("conv1", "bn1", *STAGES) and not name.endswith("num_batches_tracked")
    }
    resnet = ResNet(body)
    try:
        # Variants with attention in their blocks would run without it, and give nonsense.
        plain = all(name.split(".")[2].startswith(("conv", "bn", "downsample")) for name in body if name[:5] == "layer")
        if plain and f"{STAGES[-1]}.0.conv1.weight" in body and resnet.maps(np.ones(1)).isfinite().all():
            return resnet
    except (LookupError, RuntimeError):
        pass
    raise InputError(f"{weights} does not hold a plain ResNet's weights under timm's names. {_REMEDY}")
