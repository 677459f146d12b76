"""Gathering transcript files into a data directory, for the preparers that read them."""

from pathlib import Path

from tonelid.corpus.parts import remark
from tonelid.data.annotations.labels import CTM_NAME, Label, write_ctm
from tonelid.data.datadir import Utterance, make_id, write_data_dir
from tonelid.data.kaldi_tables import parse_word, read_table
from tonelid.errors import TonelidError, note
from tonelid.files import write_lines
from tonelid.phonetics.symbol_faults import SymbolFaults
from tonelid.phonetics.transcript_files import Reading, Transcript, read_transcripts


def read_speakers(folder: Path) -> dict[str, str]:
    """The folder's utt2spk, which may be absent."""
    table = read_table(folder / "utt2spk", parse_word)
    if table.faults:
        raise TonelidError(str(table.faults[0]))
    return table.values


class TranscriptCorpus:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.faults = SymbolFaults()
        self.utterances: list[Utterance] = []
        self.labels: dict[str, list[Label]] = {}
        self.remarks: list[str] = []  # for the user now, and for the report

    def read(self, path: Path) -> list[Transcript]:
        transcripts = read_transcripts(path, self.reading, self.faults)
        if not transcripts:
            note(f"skipped {path}: it holds no phones")
        return transcripts

    def add(self, language: str, speaker: str, name: str, labels: list[Label]) -> None:
        """`name` must be unique among the speaker's transcripts."""
        key = make_id(speaker, name)
        self.utterances.append(Utterance(key, key, None, make_id(speaker), language))
        self.labels[key] = labels

    def write(self, corpus_dir: Path, out_dir: Path, layout: str) -> None:
        self.faults.check(corpus_dir)
        if not self.utterances:
            raise TonelidError(f"{corpus_dir}: no transcripts found; expected {layout}")
        write_data_dir(out_dir / "all", self.utterances)
        write_ctm(out_dir / "all" / CTM_NAME, self.labels)
        self.report(out_dir)

    def report(self, out_dir: Path) -> None:
        write_lines(out_dir / "unknown_symbols", self.faults.lines())
        remarks = list(self.remarks)
        if self.faults:
            note(f"the commonest unknown symbols are {self.faults.commonest()}")
            remarks.append(f"{self.faults.total} unknown symbols left out, listed in data/local/unknown_symbols")
        for message in remarks:
            remark(out_dir, message)
