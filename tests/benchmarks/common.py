"""What the benchmarks share. Import it first: it limits the numerical libraries to one thread."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tonelid.cores import use_single_threaded_libraries

use_single_threaded_libraries()
sys.path += [str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "local")]

from tonelid.cores import usable_cores
from tonelid.data.datadir import read_data_dir
from tonelid.data.languages import iso_code


def test_clips(work):
    """(path, language) of a work directory's test utterances."""
    return [(Path(utterance.source), utterance.language) for utterance in read_data_dir(work / "data" / "test")]


def fleurs_clips(folder):
    """(path, language) from a folder per FLEURS locale."""
    return [(path, iso_code(path.parent.name)) for path in sorted(folder.glob("*/*.ogg"))]


def in_parallel(function, items):
    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(function, items))
