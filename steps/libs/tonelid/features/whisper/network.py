"""Running a converted part of Whisper."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from threading import Lock

import onnxruntime

from tonelid.arrays import Floats
from tonelid.errors import TonelidError

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_PRINTING = Lock()


class Network:
    """Safe to call from several threads, each of which uses one core."""

    def __init__(self, graph: Path, device: str) -> None:
        onnxruntime.disable_telemetry_events()  # for a program that imported it before this package
        if _PROVIDERS[device] not in onnxruntime.get_available_providers():
            raise TonelidError(f"device {device} needs the package onnxruntime-gpu in place of onnxruntime")
        if device == "cuda" and hasattr(onnxruntime, "preload_dlls"):  # from 1.21
            with _PRINTING, redirect_stdout(sys.stderr):  # it prints its complaints, which would spoil the answers
                onnxruntime.preload_dlls()  # NVIDIA's wheels are not on the loader's path
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every length seen
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=[_PROVIDERS[device]])
        except Exception as error:  # the runtime's errors have no narrower base
            raise TonelidError(f"cannot load {graph}; delete it to have it converted again ({error})") from None
        if _PROVIDERS[device] not in self._session.get_providers():  # it falls back to the processor
            raise TonelidError(
                f"device {device} cannot start: it needs a GPU, its driver, and the CUDA and cuDNN libraries "
                "that onnxruntime-gpu was built for. Install them, or use --device cpu"
            )
        self._session.disable_fallback()  # or it would do so on a later failure
        self.input_size: int = self._session.get_inputs()[0].shape[2]

    def run(self, frames: Floats) -> list[Floats]:
        return [output[0] for output in self._session.run(None, {"frames": frames[None]})]
