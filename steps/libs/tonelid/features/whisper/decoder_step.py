"""One step of Whisper's decoder, from the start token, as a graph."""

from collections.abc import Mapping

import numpy as np

from tonelid.features.whisper.graph import Graph, Ports

_VOCABULARY_WITHOUT_LANGUAGES = 51766


def decoder_step(graph: Graph, config: Mapping[str, int]) -> tuple[Ports, Ports]:
    """From the encoder's last frames, layer-normalised, to the language tokens' logits and the last hidden state."""
    width, start = config["d_model"], config["decoder_start_token_id"]
    count = config["vocab_size"] - _VOCABULARY_WITHOUT_LANGUAGES
    tokens = graph.weight("decoder.embed_tokens.weight")[start : start + 1 + count]
    frames = graph.op("Squeeze", "frames", np.array([0]))
    hidden = graph.op("Identity", tokens[:1] + graph.weight("decoder.embed_positions.weight")[:1])
    for name in (f"decoder.layers.{layer}" for layer in range(config["decoder_layers"])):
        # A lone token attends only to itself, which leaves two linear maps, here made one.
        (value, value_bias), (out, out_bias) = (
            graph.parameters(f"{name}.self_attn.{kind}_proj") for kind in ("v", "out")
        )
        normal = graph.normalise(hidden, f"{name}.self_attn_layer_norm")
        hidden = graph.op("Add", hidden, graph.linear(normal, out @ value, out @ value_bias + out_bias))
        normal = graph.normalise(hidden, f"{name}.encoder_attn_layer_norm")
        attended = _attend(graph, normal, frames, f"{name}.encoder_attn", config["decoder_attention_heads"])
        hidden = graph.feed_forward(graph.op("Add", hidden, attended), name)
    hidden = graph.normalise(hidden, "decoder.layer_norm")
    return {"frames": [1, "time", width]}, {graph.op("MatMul", hidden, tokens[1:].T): [1, count], hidden: [1, width]}


def _attend(graph: Graph, x: str, frames: str, name: str, heads: int) -> str:
    """The query goes back through the key weights, a row for each head, so that no frame is projected."""
    gain, shift = graph.parameters("encoder.layer_norm")  # in the keys, the shift cancels in the softmax
    key, zeros = graph.parameters(f"{name}.k_proj")
    value, value_bias = graph.parameters(f"{name}.v_proj")
    size = len(key) // heads
    own = np.eye(heads, dtype=np.float32).repeat(size, axis=1)  # [head, width]
    queries = graph.op("Mul", graph.linear(x, *graph.parameters(f"{name}.q_proj")), own)
    probes = graph.linear(queries, (key * gain).T * size**-0.5, zeros)
    shares = graph.op("Softmax", graph.op("Gemm", probes, frames, transB=1))
    values = graph.linear(graph.op("MatMul", shares, frames), value * gain, value @ shift + value_bias)
    attended = graph.op("ReduceSum", graph.op("Mul", values, own), np.array([0]))
    return graph.linear(attended, *graph.parameters(f"{name}.out_proj"))
