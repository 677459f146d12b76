"""Layers of Whisper as ONNX graphs, built from its safetensors with no PyTorch."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors import SafetensorError, safe_open

from tonelid.arrays import Floats
from tonelid.errors import TonelidError
from tonelid.features.whisper.graph_checksum import get_weights_path
from tonelid.files import read_json, replacing

_CONTRIB = "com.microsoft"
_WEIGHT_LEVELS = 63  # with all eight bits, processors without VNNI would saturate
_INLINE_BYTES = 1024  # shape inference reads the small constants, and only from the graph itself
_ALIGNMENT = 64  # the runtime maps the weights into memory


Ports = dict[str, list[int | str | None]]  # a graph's inputs or outputs, and their shapes
Builder = Callable[["Graph", Mapping[str, int]], tuple[Ports, Ports]]


def write_graph(path: Path, folder: Path, build: Builder, quantised: bool) -> None:
    """The weights go beside `path`, as protobuf holds only 2 GB. The graph comes last, so it is never without them."""
    weights = get_weights_path(path)
    with replacing(weights) as temporary, temporary.open("wb") as file:
        graph = Graph(folder, quantised, file, weights.name)
        inputs, outputs = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in ports.items()]
            for ports in build(graph, read_json(folder / "config.json"))
        )
    body = helper.make_graph(graph.nodes, "whisper", inputs, outputs, graph.constants)
    operator_sets = [helper.make_opsetid("", 18), helper.make_opsetid(_CONTRIB, 1)]
    with replacing(path) as temporary:
        temporary.write_bytes(helper.make_model(body, opset_imports=operator_sets, ir_version=9).SerializeToString())


def encoder_layers(done: int, taps: Sequence[int], graph: "Graph", config: Mapping[str, int]) -> tuple[Ports, Ports]:
    """The layers after the first `done`, on mel frames or on those layers' output: [1, time, size].

    It gives its own output, and then that of each layer in `taps`, layer-normalised.
    """
    hidden, width = "frames", config["d_model"]
    if not done:
        hidden = graph.convolve(graph.convolve(hidden, "encoder.conv1", stride=1), "encoder.conv2", stride=2)
        positions, count = graph.weight("encoder.embed_positions.weight"), graph.op("Shape", hidden, start=1, end=2)
        hidden = graph.op("Add", hidden, graph.op("Slice", positions, np.array([0]), count))
    tapped = []
    for layer in range(done, max(taps)):
        hidden = graph.block(hidden, f"encoder.layers.{layer}", config["encoder_attention_heads"])
        if layer + 1 in taps:
            tapped.append(graph.op("LayerNormalization", hidden, np.ones(width, dtype=np.float32)))
    inputs: Ports = {"frames": [1, "time", width if done else config["num_mel_bins"]]}
    return inputs, {name: [1, None, width] for name in (hidden, *tapped)}


class Graph:
    def __init__(self, folder: Path, quantised: bool, weights: BinaryIO, location: str) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._folder = folder
        self._quantised = quantised
        self._weights = weights
        self._location = location
        try:
            files: list[Any] = [safe_open(path, "numpy") for path in sorted(folder.glob("model*.safetensors"))]
        except SafetensorError as error:
            raise TonelidError(f"{folder}: damaged safetensors file ({error})") from None
        self._places = {key.removeprefix("model."): (file, key) for file in files for key in file.keys()}  # noqa: SIM118

    def weight(self, name: str) -> Floats:
        if name not in self._places:
            raise TonelidError(f"{self._folder}: no model*.safetensors there holds Whisper's {name}")
        file, key = self._places[name]
        return np.asarray(file.get_tensor(key), dtype=np.float32)

    def parameters(self, name: str) -> tuple[Floats, Floats]:
        weight = self.weight(f"{name}.weight")
        return weight, np.zeros_like(weight[0]) if name.endswith("k_proj") else self.weight(f"{name}.bias")

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, with arrays among its inputs as constants, and return its output's name."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"node{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def linear(self, x: str, weight: Floats, bias: Floats, scale_frames: bool = False) -> str:
        """`scale_frames` quantises each frame by its own range, for inputs where a few frames dwarf the rest."""
        if not self._quantised:
            return self.op("Add", self.op("MatMul", x, weight.T), bias)
        scales = np.abs(weight).max(axis=1) / _WEIGHT_LEVELS + 1e-12
        codes = np.rint(weight.T / scales).astype(np.int8)
        if not scale_frames:
            return self.op("DynamicQuantizeMatMul", x, codes, scales, "", bias, domain=_CONTRIB)
        # Such inputs come from GELU, which is never below -0.17.
        ranges = self.op("Max", self.op("ReduceMax", x, np.array([-1])), np.array([0.17], dtype=np.float32))
        product = self.op("DynamicQuantizeMatMul", self.op("Div", x, ranges), codes, scales, domain=_CONTRIB)
        return self.op("Add", self.op("Mul", product, ranges), bias)

    def convolve(self, x: str, name: str, stride: int) -> str:
        """A kernel of three as one matrix product, which has an int8 form, and then GELU."""
        padded = self.op("Pad", x, np.array([0, 1, 0, 0, 1, 0]))
        bounds = ((0, -2), (1, -1), (2, 2**31))
        taps = [self.op("Slice", padded, *np.array([[start], [end], [1], [stride]])) for start, end in bounds]
        kernel, bias = self.parameters(name)
        weight = kernel.swapaxes(1, 2).reshape(len(kernel), -1)
        product = self.linear(self.op("Concat", *taps, axis=2), weight, bias, scale_frames=stride > 1)
        return self.op("Gelu", product, domain=_CONTRIB)

    def normalise(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self.parameters(name))

    def block(self, x: str, name: str, heads: int) -> str:
        normal = self.normalise(x, f"{name}.self_attn_layer_norm")
        projections = [self.linear(normal, *self.parameters(f"{name}.self_attn.{kind}_proj")) for kind in "qkv"]
        attended = self.op("MultiHeadAttention", *projections, num_heads=heads, domain=_CONTRIB)
        x = self.op("Add", x, self.linear(attended, *self.parameters(f"{name}.self_attn.out_proj")))
        return self.feed_forward(x, name, scale_frames=True)

    def feed_forward(self, x: str, name: str, scale_frames: bool = False) -> str:
        normal = self.normalise(x, f"{name}.final_layer_norm")
        inner = self.op("Gelu", self.linear(normal, *self.parameters(f"{name}.fc1")), domain=_CONTRIB)
        return self.op("Add", x, self.linear(inner, *self.parameters(f"{name}.fc2"), scale_frames))

    def _constant(self, array: Any) -> str:
        name = f"constant{len(self.constants)}"
        if array.nbytes <= _INLINE_BYTES:
            tensor = numpy_helper.from_array(array, name)
        else:
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = TensorProto(name=name, dims=array.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
            offset = self._weights.seek(-self._weights.tell() % _ALIGNMENT, os.SEEK_CUR)
            length = self._weights.write(array.tobytes())
            for key, value in {"location": self._location, "offset": offset, "length": length}.items():
                tensor.external_data.add(key=key, value=str(value))
        self.constants.append(tensor)
        return name
