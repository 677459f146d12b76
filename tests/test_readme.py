"""The README's commands, as written, and the Python example of the manual."""

import re
import shutil
import sys

from recipe_helpers import ROOT, SMALL_DEMO, call, folder_corpus, tonelid


def test_the_commands_run(demo, tmp_path):
    tonelid("init", tmp_path)
    # Smaller than the defaults, and with no download, to keep the test quick.
    quick = "encoder=none\nrecognisers=eng\nhmm_iterations=3\ndiscountings=wb\nnj=1\n"
    (tmp_path / "conf/demo.conf").write_text(SMALL_DEMO + quick + "demo_minutes=1\ntrial_seconds=3\n")
    (tmp_path / "conf/folder.conf").write_text(quick)
    folder_corpus(demo, tmp_path / "recordings", {"eng": "eng", "cmn": "cmn", "vie": "vie"})
    folder_corpus(demo, tmp_path, {"swe": "welsh-recordings"})
    shutil.copy(tmp_path / "recordings/vie/clip 0.flac", tmp_path / "call.wav")
    blocks = re.findall(r"```bash\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    commands = [line for line in "".join(blocks).splitlines() if not line.startswith("utils/test.sh")]  # this run
    output = call("bash", "-ec", "\n".join(commands), cwd=tmp_path).stdout
    assert all(words in output for words in ("SYNTHETIC", "vie (Vietnamese)", "Why vie", "names cmn eng vie cym"))
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/using.md").read_text(), re.DOTALL)
    assert call(sys.executable, "-c", example, cwd=tmp_path).stdout.startswith("vie {")


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
