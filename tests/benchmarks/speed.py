"""Times every stage and every command, through the shell and through Python, beside the peers, in one run.

Usage: python tests/benchmarks/speed.py COMMON_VOICE_FOLDER FLEURS_FOLDER OUTPUT [default] [fast] [none]

Each configuration trains in OUTPUT/<name>. Stages that an identical run there finished are kept, so use a new OUTPUT to
time training. Small inputs are one clip; large ones are FLEURS clips, apart and joined. Leave the machine idle.
"""

import sys
import tempfile
import time
import timeit
from pathlib import Path

import common  # isort: skip
import numpy as np
import onnx
import onnxruntime
import soundfile

import plain_route
import tonelid
from recipe_helpers import ROOT, TONELID
from timing import shell, stages
from tonelid.audio.recording import read_audio
from tonelid.features.encoder import WINDOW_STEPS
from tonelid.features.spectrum import power_spectrum

CONFIGURATIONS = {"default": [], "fast": ["--config", ROOT / "conf" / "fast.conf"], "none": ["--encoder", "none"]}


def python(title, function, *arguments):
    started = time.monotonic()
    result = function(*arguments)
    print(f"  Python: {title:<36}{time.monotonic() - started:8.3f} s", flush=True)
    return result


def commands(work, fleurs, scratch):
    folder, clips = work / "exp" / "model", [path for path, _ in common.fleurs_clips(fleurs)]
    model, clip, long = ["--model", folder], common.test_clips(work)[0][0], scratch / "long.wav"
    with soundfile.SoundFile(long, "w", 16000, 1) as file:
        for path in clips[:50]:
            file.write(read_audio(path))
    minutes, many = soundfile.info(long).duration / 60, clips[::2]
    shell("--help", TONELID, "--help")
    for name in ("identify", "segment", "explain", "prosody"):
        plot = ["--plot", scratch / "f0.png"] * (name == "prosody")
        shell(f"{name}, one clip", TONELID, name, *model, *plot, clip)
        shell(f"{name}, {minutes:.0f} minutes", TONELID, name, *model, *plot, long)
    one, two = (
        shell(f"identify, {len(many)} clips, --nj {nj}", TONELID, "identify", *model, "--nj", nj, *many)
        for nj in (1, 2)
    )
    print(f"  two cores are {one / two:.2f} times as fast as one")
    for language in ("cy_gb", "is_is"):
        (scratch / "labelled").mkdir(exist_ok=True)
        (scratch / "labelled" / language).symlink_to(fleurs.absolute() / language)
    shell(
        "enroll, 5 clips", TONELID, "enroll", *model, "--language", "cym", "--output", scratch / "a", fleurs / "cy_gb"
    )
    shell("keep", TONELID, "keep", *model, "--languages", "eng deu", "--output", scratch / "b")
    shell("evaluate, 10 clips", TONELID, "evaluate", *model, "--output", scratch / "c", scratch / "labelled")
    shell("init", TONELID, "init", scratch / "d")
    identifier = python("load", tonelid.Identifier, folder)
    python("first identify", identifier.identify, clip)
    for name in ("identify", "segment", "explain", "prosody"):
        python(f"{name}, one clip", getattr(identifier, name), clip)
    python(f"identify, {minutes:.0f} minutes", identifier.identify, long)


def encoder_efficiency(work):
    """The encoder's int8 operations a second, against one large int8 matrix product on the same runtime and core."""
    frontend = tonelid.Identifier(work / "exp" / "model").speech_model.extractor.frontend
    power, width = (
        power_spectrum(np.random.default_rng(0).standard_normal(400 * 160, np.float32)),
        len(frontend.encoder.pca) - WINDOW_STEPS // 2,
    )
    weights = onnx.numpy_helper.from_array(np.ones((2048, 2048), np.int8), "weights")
    ends = [
        [onnx.helper.make_tensor_value_info(name, kind, None)]
        for name, kind in (("x", onnx.TensorProto.UINT8), ("y", onnx.TensorProto.INT32))
    ]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMulInteger", ["x", "weights"], ["y"])], "product", *ends, [weights]
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=9)
    options, x = onnxruntime.SessionOptions(), np.ones((2048, 2048), np.uint8)
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    peak = 2 * 2048**3 / min(timeit.repeat(lambda: session.run(None, {"x": x}), number=1, repeat=10))
    operations = 2 * len(power) // 2 * width**2 * (12 * frontend.encoder.checkpoint.layers[0] + 3)
    ours = operations / min(timeit.repeat(lambda: frontend.encoder.middle_frames(power), number=1, repeat=10))
    print(f"  encoder on 4 s: {ours / 1e9:.0f} of {peak / 1e9:.0f} billion int8 operations a second, {ours / peak:.0%}")


def main(common_voice, fleurs, output, *names):
    for name in names or CONFIGURATIONS:
        print(f"== {name} ==")
        work = Path(output) / name
        stages(work, "--corpus", "commonvoice", "--corpus-dir", common_voice, *CONFIGURATIONS[name])
        with tempfile.TemporaryDirectory() as scratch:
            commands(work, Path(fleurs), Path(scratch))
        if name == "none":
            plain_route.main(work)
        else:
            import whisper_peer  # needs PyTorch, to convert the peer

            encoder_efficiency(work)
            whisper_peer.main(work, Path(fleurs))
        rerun = [ROOT / "run.sh", "--work-dir", work, "--stage", 4]
        shell("rerun from stage 4, order changed", *rerun, "--order", 2)
        shell("rerun from stage 4, order changed back", *rerun, "--order", 3)


if __name__ == "__main__":
    main(*sys.argv[1:])
