"""The main benchmark models, and what all builders share.

tiny_mlp       three 64-wide layers at batch 1, to measure call overhead
minilm         all-MiniLM-L6-v2 as published in ONNX, 1x128 tokens with padding
minilm_int8    the same model as published with dynamic int8 quantization
resnet50       microsoft/resnet-50 on a 1x3x224x224 photo, dynamic batch
resnet50_int8  resnet50 in static QDQ form: uint8 activations, per-channel int8 weights
mobilenet_v2   MobileNetV2 with seeded weights and calibrated batch norms, 1x3x224x224
vit            google/vit-base-patch16-224 on a 1x3x224x224 photo
gpt2           one distilgpt2 decode step over a KV cache of 64 tokens, dynamic past length
dlrm           seeded recommender with 26 embedding bags of 100,000x32, batch 128

minilm_8x256, minilm_1x16 and resnet50_batch8 are those models with inputs of other shapes.
"""

import json
import re
import shutil
import time
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

Feeds = dict[str, np.ndarray]
Builder = Callable[[Path], Feeds]  # Writes model.onnx into the folder and returns its inputs.

TEXT = (
    "The old harbor town wakes early in the summer. Fishing boats leave before the sun is up, and "
    "by the time the first train arrives from the city, the market is already full of people "
    "buying bread, fruit and fresh fish. Visitors usually walk along the sea wall to the "
    "lighthouse, where a small museum tells the story of the great storm that destroyed half of "
    "the houses a century ago. In the evening the streets grow quiet again, and the only sound is "
    "the water moving against the stones."
)


def photos(
    count: int = 1,
    mean: Any = (0.485, 0.456, 0.406),
    std: Any = (0.229, 0.224, 0.225),
    seed: int = 0,
) -> np.ndarray:
    """Seeded crops of scikit-learn's sample photos, normalized, as count x 3 x 224 x 224."""
    from PIL import Image
    from sklearn.datasets import load_sample_images

    rng, images, crops = np.random.default_rng(seed), load_sample_images().images, []
    for index in range(count):
        image = Image.fromarray(images[index % len(images)])
        side = rng.integers(224, image.height)
        left, top = rng.integers(image.width - side), rng.integers(image.height - side)
        crops.append(np.asarray(image.resize((224, 224), box=(left, top, left + side, top + side))))
    return (
        ((np.stack(crops) / 255 - mean) / std).transpose(0, 3, 1, 2).astype(np.float32, order="C")
    )


def export(folder: Path, model: Any, feeds: Feeds, outputs: Sequence[str], **options: Any) -> Feeds:
    """Export a torch module whose forward takes `feeds` as keyword arguments."""
    import torch

    kwargs = {name: torch.from_numpy(value) for name, value in feeds.items()}
    torch.onnx.export(
        model.eval(),
        (),
        folder / "model.onnx",
        kwargs=kwargs,
        input_names=list(feeds),
        output_names=list(outputs),
        verbose=False,
        **options,
    )
    return feeds


def tiny_mlp(folder: Path) -> Feeds:
    import onnx
    from onnx import helper, numpy_helper

    rng, nodes, weights, value = np.random.default_rng(0), [], [], "x"
    for layer in range(3):
        weights.append(
            numpy_helper.from_array(
                rng.normal(0, (2 / 64) ** 0.5, (64, 64)).astype(np.float32), f"w{layer}"
            )
        )
        weights.append(
            numpy_helper.from_array(rng.normal(0, 0.1, 64).astype(np.float32), f"b{layer}")
        )
        nodes.append(
            helper.make_node(
                "Gemm",
                [value, f"w{layer}", f"b{layer}"],
                ["y" if layer == 2 else f"h{layer}"],
                transB=1,
            )
        )
        if layer < 2:
            value = f"a{layer}"
            nodes.append(helper.make_node("Relu", [f"h{layer}"], [value]))
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 64]) for name in "xy")
    graph = helper.make_graph(nodes, "tiny_mlp", [x], [y], weights)
    onnx.save(
        helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)]),
        folder / "model.onnx",
    )
    return {"x": rng.standard_normal((1, 64), np.float32)}


def minilm(folder: Path, file: str = "onnx/model.onnx") -> Feeds:
    from huggingface_hub import hf_hub_download

    repo = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(hf_hub_download(repo, file), folder / "model.onnx")
    vocab = json.loads(Path(hf_hub_download(repo, "tokenizer.json")).read_bytes())["model"]["vocab"]
    # Every word of TEXT is a single token.
    words = ["[CLS]", *re.findall(r"\w+|\S", TEXT.lower()), "[SEP]"]
    ids = np.array([[vocab[word] for word in words + ["[PAD]"] * (128 - len(words))]], np.int64)
    return {
        "input_ids": ids,
        "attention_mask": (ids != vocab["[PAD]"]).astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }


def minilm_8x256(folder: Path) -> Feeds:
    return {name: np.tile(array, (8, 2)) for name, array in minilm(folder).items()}


def minilm_1x16(folder: Path) -> Feeds:
    return {name: array[:, :16] for name, array in minilm(folder).items()}


def minilm_int8(folder: Path) -> Feeds:
    return minilm(folder, "onnx/model_quantized.onnx")


def resnet50(folder: Path) -> Feeds:
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    # torch.export would fix a dimension whose example size is 1.
    export(
        folder,
        model,
        {"pixel_values": photos(2)},
        ["logits"],
        dynamic_shapes={"pixel_values": {0: "batch"}},
    )
    return {"pixel_values": photos()}


def resnet50_batch8(folder: Path) -> Feeds:
    return resnet50(folder) | {"pixel_values": photos(8)}


def resnet50_int8(folder: Path) -> Feeds:
    from onnxruntime.quantization import (
        CalibrationDataReader,
        QuantFormat,
        QuantType,
        quantize_static,
    )

    batches = ({"pixel_values": photo[None]} for photo in photos(16, seed=1))

    class Reader(CalibrationDataReader):
        def get_next(self) -> Feeds | None:
            return next(batches, None)

    quantize_static(
        build(folder.parent / "resnet50", resnet50) / "model.onnx",
        folder / "model.onnx",
        Reader(),
        quant_format=QuantFormat.QDQ,
        per_channel=True,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
    )
    return {"pixel_values": photos()}


def mobilenet_v2(folder: Path) -> Feeds:
    import torch
    from transformers import MobileNetV2Config, MobileNetV2ForImageClassification

    torch.manual_seed(0)
    model = MobileNetV2ForImageClassification(MobileNetV2Config(num_labels=1000))
    for module in model.modules():
        if isinstance(module, (torch.nn.Conv2d, torch.nn.Linear)):
            torch.nn.init.kaiming_normal_(module.weight)
        elif isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.normal_(module.bias, 0.5, 0.2)
    torch.optim.swa_utils.update_bn([torch.from_numpy(photos(16, seed=1))], model)
    return export(folder, model, {"pixel_values": photos()}, ["logits"])


def vit(folder: Path) -> Feeds:
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return export(folder, model, {"pixel_values": photos(mean=0.5, std=0.5)}, ["logits"])


def gpt2(folder: Path) -> Feeds:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

    def flatten(cache: DynamicCache) -> list[torch.Tensor]:
        return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]

    class DecodeStep(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

        def forward(
            self,
            input_ids: torch.Tensor,
            attention_mask: torch.Tensor,
            position_ids: torch.Tensor,
            past: list[torch.Tensor],
        ) -> tuple[torch.Tensor, ...]:
            cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
            result = self.model(
                input_ids,
                attention_mask=attention_mask,
                position_ids=position_ids,
                past_key_values=cache,
            )
            return result.logits, *flatten(result.past_key_values)

    step = DecodeStep().eval()
    ids = AutoTokenizer.from_pretrained("distilbert/distilgpt2")(
        TEXT, return_tensors="pt"
    ).input_ids
    with torch.no_grad():
        past = flatten(step.model(ids[:, :64]).past_key_values)
    tokens = ids[:, 64:65].clone(), torch.ones(1, 65, dtype=torch.int64), torch.tensor([[64]])
    slots = [f"{layer}.{kind}" for layer in range(len(past) // 2) for kind in ("key", "value")]
    names = [
        "input_ids",
        "attention_mask",
        "position_ids",
        *(f"past_key_values.{slot}" for slot in slots),
    ]
    length = torch.export.Dim("past", max=1023)
    torch.onnx.export(
        step,
        (*tokens, past),
        folder / "model.onnx",
        input_names=names,
        output_names=["logits", *(f"present.{slot}" for slot in slots)],
        dynamic_shapes=(None, {1: length + 1}, None, [{2: length}] * len(past)),
        verbose=False,
    )
    return {
        name: tensor.contiguous().numpy()
        for name, tensor in zip(names, [*tokens, *past], strict=True)
    }


def dlrm(folder: Path) -> Feeds:
    import torch
    from torch import nn

    tables, rows, width, bag, batch = 26, 100_000, 32, 8, 128

    def mlp(*sizes: int) -> nn.Sequential:
        layers = [nn.Linear(a, b) for a, b in pairwise(sizes)]
        for layer in layers:
            nn.init.kaiming_normal_(layer.weight)
        return nn.Sequential(*(module for layer in layers for module in (layer, nn.ReLU())))

    class DLRM(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.tables = nn.ModuleList(
                nn.Embedding.from_pretrained(torch.randn(rows, width) / (width * bag) ** 0.5)
                for _ in range(tables)
            )
            self.register_buffer(
                "pairs", torch.ones(tables + 1, tables + 1).tril(-1).flatten().nonzero()[:, 0]
            )
            self.bottom = mlp(13, 512, 256, width)
            self.top = mlp(width + len(self.pairs), 512, 256).append(nn.Linear(256, 1))

        def forward(self, dense: torch.Tensor, sparse: torch.Tensor) -> torch.Tensor:
            x = self.bottom(dense)
            features = torch.stack(
                [x, *(table(sparse[index]).sum(1) for index, table in enumerate(self.tables))], 1
            )
            dots = (features @ features.transpose(1, 2)).flatten(1).index_select(1, self.pairs)
            return self.top(torch.cat([x, dots], 1)).sigmoid()

    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    feeds = {
        "dense": rng.random((batch, 13), np.float32),
        "sparse": rng.integers(rows, size=(tables, batch, bag)),
    }
    return export(folder, DLRM(), feeds, ["probability"])


def build(folder: Path, builder: Builder) -> Path:
    """Build one model in `folder`, unless it is there already, and return the folder."""
    partial = folder.with_name(f".{folder.name}.partial")
    if not folder.exists():
        start = time.perf_counter()
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        try:
            np.savez(partial / "inputs.npz", **builder(partial))
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        print(f"built {folder.name} in {time.perf_counter() - start:.0f} s", flush=True)
    return folder


BUILDERS: dict[str, Builder] = {
    builder.__name__: builder
    for builder in (
        tiny_mlp,
        minilm,
        minilm_8x256,
        minilm_1x16,
        minilm_int8,
        resnet50,
        resnet50_batch8,
        resnet50_int8,
        mobilenet_v2,
        vit,
        gpt2,
        dlrm,
    )
}
QUANTIZED = frozenset({"minilm_int8", "resnet50_int8"})
