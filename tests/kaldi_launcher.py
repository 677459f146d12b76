"""A stand-in for Kaldi's run.pl and slurm.pl, with the habits of both that a caller must survive.

JOB is replaced anywhere; words are quoted only if they hold spaces; the log's path is never quoted; bash reads the
result; and, as with slurm.pl, the job gets no variable but PATH, sources ./path.sh, and leaves files in q/.
"""

import os
import re
import subprocess
import sys
from pathlib import Path


def quoted(word):
    if re.fullmatch(r"\S+", word):
        return word
    return f"'{word}'" if '"' in word else f'"{word}"'


words = sys.argv[1:]
while words[0].startswith("-"):
    del words[:2]
span, log, *command = words
name, first, last = re.fullmatch(r"(\w+)=(\d+):(\d+)", span).groups()
queue = Path(log).parent.with_name("q")
script = f"mkdir -p `dirname {log}` {queue}; echo $$ >{queue}/done.$$; . ./path.sh; "
script += f"( {' '.join(map(quoted, command))} ) 2>>{log} >>{log}"
# A choice of BLAS kernels stands for the machine's processor, and changes the last digits of results.
kept = {key: value for key, value in os.environ.items() if key == "PATH" or key.startswith("OPENBLAS_")}
jobs = [
    subprocess.Popen(["bash", "-c", script.replace(name, str(number))], env=kept)
    for number in range(int(first), int(last) + 1)
]
sys.exit(max(abs(job.wait()) for job in jobs))
