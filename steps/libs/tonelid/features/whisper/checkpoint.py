"""Finding a Whisper checkpoint, by Hugging Face name or in a folder, and converting it once."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tonelid.errors import TonelidError, note
from tonelid.features.vad import Probe, probe_for
from tonelid.features.whisper.download import fetch_checkpoint, verify_download
from tonelid.features.whisper.graph_checksum import get_checksum_path, verify_checksum, write_checksum
from tonelid.files import cache_dir, read_json

_GRAPH_VERSION = 2
_DEPTHS = (0.6, 0.75, 1.0)  # the middle layers tell known languages apart, and the last shows up new ones

_Part = tuple[int, list[int]] | None  # the layers already run and those to output; None is the decoder


@dataclass(frozen=True)
class Checkpoint:
    name: str  # on Hugging Face, or an absolute path
    revision: str  # the commit there, or a digest of the folder's weights
    layers: list[int]  # those whose outputs are used, counted from 1
    decoder: bool = False  # whether a step of the decoder follows them

    @property
    def probe(self) -> Probe | None:
        """The VAD, if one was trained for these weights and comes before the layers that are used."""
        probe = probe_for(self.name)
        return probe if probe and probe.layer <= self.layers[0] and probe.layer < self.layers[-1] else None

    @property
    def taps(self) -> list[list[int]]:
        """The layers that each graph gives. It ends where the work may: at the probe, and at the first layer used."""
        stops = sorted({self.layers[0], *([self.probe.layer] if self.probe else [])})
        return [[layer] for layer in stops] + [self.layers[1:]] * (len(self.layers) > 1)

    def graphs(self, device: str) -> list[Path]:
        """Converted, or from the cache: one for each of `taps`, and any decoder. They are not verified yet."""
        paths = [self._get_graph_path(device, part) for part in self._list_parts()]
        for path, part in zip(paths, self._list_parts(), strict=True):
            if not get_checksum_path(path).exists():
                self._convert_graph(device, part)
        return paths

    def get_verified_graph(self, device: str, index: int) -> Path:
        """Return the graph at `index` of `graphs`, converting it again if it is damaged."""
        part = self._list_parts()[index]
        path = self._get_graph_path(device, part)
        if not verify_checksum(path):
            if get_checksum_path(path).exists():
                note(f"warning: {path.with_suffix('.*')} is damaged")
            self._convert_graph(device, part)
        return path

    def _list_parts(self) -> list[_Part]:
        parts = zip([0, *(own[-1] for own in self.taps)], self.taps, strict=False)
        return [*parts, *[None] * self.decoder]

    def _get_graph_path(self, device: str, part: _Part) -> Path:
        title = "-".join(map(str, [part[0], *part[1]])) if part else "decoder"
        precision = "int8" if _is_quantized(device) else "float32"
        return cache_dir() / f"{self.revision}-{title}-{precision}-v{_GRAPH_VERSION}.onnx"

    def _convert_graph(self, device: str, part: _Part) -> None:
        from tonelid.features.whisper import decoder_step, graph  # slow to import, and needed once

        path = self._get_graph_path(device, part)
        _check_writable(path.parent)
        folder, revision = fetch_checkpoint(self.name, self.revision)
        if revision != self.revision:
            raise TonelidError(f"the encoder in {folder} is not the one that the model was trained with")
        verify_download(folder)
        note(f"converting {self.name} ({f'to layer {part[1][-1]}' if part else 'decoder'}) once, into {path.parent}")
        build = partial(graph.encoder_layers, *part) if part else decoder_step.decoder_step
        graph.write_graph(path, folder, build, _is_quantized(device))
        write_checksum(path)


def _is_quantized(device: str) -> bool:
    return device == "cpu"  # the int8 operators exist only for processors


def _check_writable(directory: Path) -> None:
    """Fail before a download, if its conversion could not be saved."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise TonelidError(
            f"cannot write the encoder's cache, {directory}: {error.strerror}. "
            "Make that directory writable, or set XDG_CACHE_HOME to another"
        ) from None


def find_checkpoint(name: str, layers: int, decoder: bool = False) -> Checkpoint:
    """The encoder cut after that many `layers`; 0 keeps all."""
    folder, revision = fetch_checkpoint(name, None)
    depth = read_json(folder / "config.json").get("encoder_layers")
    if not depth:
        raise TonelidError(f"setting encoder: {name} is not a Whisper checkpoint")
    if layers > depth:
        raise TonelidError(f"setting encoder_layer={layers}: {name} has only {depth} layers")
    if decoder and 0 < layers < depth:
        raise TonelidError(f"setting encoder_layer={layers}: the decoder needs all {depth} layers")
    return Checkpoint(name, revision, sorted({round(share * (layers or depth)) for share in _DEPTHS}), decoder)
