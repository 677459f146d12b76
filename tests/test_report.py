"""report.html, what a run prints at its end, and `tonelid evaluate`."""

import base64
import html
import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from recipe_helpers import ONE_JOB, ROOT, call, contents, folder_corpus, results, run, table, tonelid
from tonelid.experiment import stamps
from tonelid.experiment.work import Work
from tonelid.report.writing import write_report

MARKUP = "=<i>$x$&"


def evaluate(model, output, data, *words, **options):
    return tonelid("evaluate", "--model", model, "--output", output, data, *words, **options)


def assert_same_figures(output, work):
    own, evaluated = (set((folder / "results.tsv").read_text().splitlines()) for folder in (work / "exp", output))
    needs_the_run = re.compile(r"left_out|perplexity|eer:|-speech|-labels")
    assert evaluated == {line for line in own if not needs_the_run.search(line)}


def test_the_page_is_self_contained_and_starts_with_the_headline(demo):
    page = (demo / "exp/report.html").read_text()
    marks = ["SYNTHETIC", "<h2>Headline", *(f'id="{name}"' for name in ("det", "confusions", "languages", "errors"))]
    assert [page.index(mark) for mark in marks] == sorted(page.index(mark) for mark in marks)
    assert f"<td>{100 * results(demo)['fused', 'test', 'accuracy'][0]:.1f} <small>" in page.split("<nav>")[0]
    links = re.findall(r'(?:src|href)="([^#][^"]*)"', page)
    inlined = sorted(
        base64.b64decode(link.removeprefix("data:image/png;base64,"))
        for link in links
        if "data:audio/mpeg;" not in link[:16]
    )
    assert inlined == sorted(path.read_bytes() for path in demo.glob("exp/plots/*"))
    titles = re.findall(r"^== (.*) ==$", (demo / "exp/RESULTS").read_text(), re.MULTILINE)
    headings = re.findall(r">([^<]*)</(?:h2|h3|summary)>", html.unescape(page))
    assert [title for title in titles if headings.count(title) != 1] == []


def test_a_run_ends_with_the_movement_and_a_command_that_works(demo_copy):
    path = demo_copy / "exp/results.tsv"
    eer = results(demo_copy)["fused", "test", "eer"][0]
    path.write_text(path.read_text().replace(f"fused\ttest\teer\t{eer:.6f}", f"fused\ttest\teer\t{eer + 0.25}"))
    stamps.ledger(Work(demo_copy)).seal([], claimed=[path])  # as if the last run had written that
    printed = run(demo_copy, "--stage", "8").stdout
    assert re.search(r"^EER +-25.0 better +same", printed, re.MULTILINE)
    command = shlex.split(printed.splitlines()[-1].removeprefix("Try next: "))
    assert command[-1].endswith(".flac")
    call(*command)


def test_other_folds_are_not_compared_and_can_be_pooled(demo, demo_copy, capsys):
    record = json.loads((demo_copy / "exp/settings.json").read_text())
    record["settings"]["fold"] = "1"
    (demo_copy / "exp/settings.json").write_text(json.dumps(record))
    write_report([Work(demo), Work(demo_copy)], demo_copy / "exp")
    assert "Not comparable with the previous run, which differs in: corpus, fold." in capsys.readouterr().out
    assert "fold 0, 1" in (demo_copy / "exp/report.html").read_text()


def test_a_moved_model_gives_the_runs_own_figures(demo, tmp_path):
    evaluate(shutil.copytree(demo / "exp/model", tmp_path / "moved"), tmp_path / "out", demo / "data/test")
    assert_same_figures(tmp_path / "out", demo)
    assert (tmp_path / "out/scores/fused/test_3s").exists()


def test_a_transcript_model_gives_the_runs_own_figures_and_reads_its_own_alphabet(tmp_path):
    (tmp_path / "letters.tsv").write_text("sh\tʃ\nq\tk\na\ta\ny\ti\n")
    for language, words in {"open": "qa shy a qy sha", "closed": "shqaq ashq qysh"}.items():
        (tmp_path / "corpus" / language).mkdir(parents=True)
        (tmp_path / "corpus" / language / "story.txt").write_text(f"{words}\n" * 200)
    work, options = tmp_path / "work", ("--orders", "2", "--order", "2", "--class-sets", "cv3", "--articulatory", "")
    corpus = ("--corpus", "transcripts", "--corpus-dir", tmp_path / "corpus", "--alphabet", tmp_path / "letters.tsv")
    printed = run(work, *corpus, *options, "--error-rates", "", *ONE_JOB).stdout
    (tmp_path / "letters.tsv").unlink()
    evaluate(work / "exp/model", tmp_path / "out", work / "data/test")
    assert_same_figures(tmp_path / "out", work)
    evaluate(work / "exp/model", tmp_path / "out", tmp_path / "corpus", *ONE_JOB)
    assert "fused\ttest\tclosed_accuracy\t1.000000\t2" in (tmp_path / "out/results.tsv").read_text()
    assert not (tmp_path / "out/data/local/unknown_symbols").read_text()
    call(*shlex.split(printed.splitlines()[-1].removeprefix("Try next: ")))


def test_unseen_labels_stay_text_and_unreadable_files_are_listed(demo, tmp_path):
    corpus = folder_corpus(demo, tmp_path / "corpus", {"eng": MARKUP}, clips=3)
    (corpus / MARKUP / "broken.wav").write_text("not audio")
    assert "broken.wav" in evaluate(demo / "exp/model", tmp_path / "out", corpus).stderr
    assert len(table(tmp_path / "out/data/skipped")) == 1
    page = (tmp_path / "out/report.html").read_text()
    assert "<i>" not in page
    assert f"{MARKUP} (unseen)" in html.unescape(page)
    worst = html.unescape(page.split('id="errors"')[1].split('id="more"')[0])
    assert f"<td>{MARKUP}/clip 0.flac</td>" in worst
    assert re.search(r"clip \d\.flac \([\d.]+ to [\d.]+ s\)", worst)
    assert all(cell[0].isalnum() for cell in (tmp_path / "out/results.tsv").read_text().split())


@pytest.mark.parametrize("output", ["mine", "mine/data/notes", "model", "model/report", "corpus", "corpus/report", "."])
def test_evaluate_writes_over_nothing_of_the_users(demo, tmp_path, output):
    model = shutil.copytree(demo / "exp/model", tmp_path / "model")
    corpus = folder_corpus(demo, tmp_path / "corpus", {"eng": "eng"}, clips=1)
    (tmp_path / "mine/data").mkdir(parents=True)
    (tmp_path / "mine/data/notes").write_text("precious")
    before = contents(tmp_path)
    assert "give another --output" in evaluate(model, tmp_path / output, corpus, ok=False).stderr
    assert contents(tmp_path) == before


@pytest.fixture(scope="module")
def with_unseen(tmp_path_factory):
    """A corpus, a run on it, and what that printed. The unseen language is a target's twin, so it is accepted."""
    root = tmp_path_factory.mktemp("unseen")
    for language, words in {
        "open": "ka si a ki sa",
        "closed": "skak ask kis",
        "hum": "mu nu um",
        "twin": "ka si a ki sa",
    }.items():
        (root / "corpus" / language).mkdir(parents=True)
        (root / "corpus" / language / "story.txt").write_text(f"{words}\n" * 200)
    options = shlex.split(
        "--corpus transcripts --alphabet ipa --orders 2 --order 2 --class-sets cv3 --articulatory '' --error-rates '' "
        "--targets 'open closed' --non-targets hum --unseen twin --nj 1"
    )
    return root / "corpus", root / "work", run(root / "work", "--corpus-dir", root / "corpus", *options).stdout


def test_the_headline_gives_unseen_clips_accepted_and_the_matrix_each_role(with_unseen):
    _, work, printed = with_unseen
    text, page = ((work / "exp" / name).read_text() for name in ("RESULTS", "report.html"))
    for shown in (printed, text):
        assert re.search(r"^open-set accuracy .*\nunseen languages accepted +100.0 ", shown, re.MULTILINE)
    assert re.search(r"unseen languages accepted</th>\s*<td>100.0 ", page.split("<nav>")[0])
    rows = re.findall(
        r'<th scope="row">(.*?)</th>(.*?)</tr>', page.split('class="matrix"')[1].split("</table>")[0], re.DOTALL
    )
    right = {name: re.findall(r'"count (\w+)"', cells).index("right") for name, cells in rows}
    assert sorted(right) == ["closed (target)", "hum (non-target)", "open (target)", "twin (unseen)"]
    assert sorted(right.values()) == [0, 1, 2, 2]
    assert all(name in text.split("== Confusions")[1] for name in right)


@pytest.mark.parametrize("ledger", [True, False])
def test_evaluating_or_pooling_again_spares_files_added_since(with_unseen, tmp_path, ledger):
    corpus, work, _ = with_unseen
    for again, names in (
        (
            lambda **ok: evaluate(work / "exp/model", tmp_path / "out", corpus, *ONE_JOB, **ok),
            ["out/data/test/a", "out/scores/a"],
        ),
        (lambda **ok: call(ROOT / "utils/pool_folds.sh", work, tmp_path / "pool", **ok), ["pool/plots/a.png"]),
    ):
        again()
        if not ledger:
            shutil.rmtree(next(tmp_path.glob(f"{names[0].split('/')[0]}/.tonelid-written")))
        for name in names:
            (tmp_path / name).write_text("mine")
            assert f"{name} was not made" in again(ok=False).stderr
            assert (tmp_path / name).read_text() == "mine"
            (tmp_path / name).unlink()
        again()


def test_evaluate_locks_its_output_without_fcntl(tmp_path):
    script = """if True:
        import filelock, pathlib, sys
        sys.modules["fcntl"] = None  # filelock has a way of its own on Windows
        from tonelid.experiment.evaluation_dir import Work, locked
        work = Work(pathlib.Path())
        with locked(work, work.root / "a"), locked(work, work.root / "a"): pass
    """
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "TonelidError: another run is using" in result.stderr
