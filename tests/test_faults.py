"""Whatever fails, and whatever is damaged, the same command again gives the undisturbed output.

By default each test tries a spread of the cases. With `-m slow` it tries them all.
"""

import shutil
from contextlib import suppress

import pytest
from faults import DAMAGES, faults, flip_a_bit
from helpers import files_of, write_corpus

import tokenmill
from tokenmill import TokenmillError
from tokenmill.work.monitor import Monitor

THOROUGHNESS = [pytest.param(9, id="some"), pytest.param(1, id="all", marks=pytest.mark.slow)]


class Scene:
    """A folder just before a job, which can be put back as often as need be."""

    def __init__(self, folder, texts, kind, monkeypatch, **options):
        monkeypatch.setattr("tokenmill.corpus.plan._SMALLEST_BYTES", 3000)
        monkeypatch.setattr("tokenmill.corpus.plan._FEWEST_SHARDS", 3)
        monkeypatch.setattr("tokenmill.corpus.blocks.BLOCK_BYTES", 2048)
        monkeypatch.setattr("tokenmill.counts.tasks._TEXT_FOR_EACH_PARTITION", 10_000)
        self.inputs, self.out, self.saved = folder / "in", folder / "out", folder / "saved"
        self.options = {"vocab_size": 300, "workers": 1, "quiet": True, **options}
        for number in range(6):
            write_corpus(self.inputs / f"{number}.jsonl", texts[number * 5 : number * 5 + 5])
        self.out.mkdir()
        if kind != "fresh":
            self.run()
        if kind == "update":
            tokenmill.report(self.out, quiet=True)
            (self.inputs / "0.jsonl").unlink()
            write_corpus(self.inputs / "1.jsonl", texts[40:44])
            write_corpus(self.inputs / "new.jsonl", texts[44:48])
            self.options["on_missing"] = "keep"
        if kind == "overwrite":
            self.options |= {"overwrite": True, "vocab_size": 290, "format": "bin"}
        self.save()
        self.before = files_of(self.out)

    def run(self):
        return tokenmill.run(self.inputs, self.out, **self.options)

    def save(self):
        shutil.rmtree(self.saved, ignore_errors=True)
        shutil.copytree(self.out, self.saved)

    def restore(self):
        shutil.rmtree(self.out, ignore_errors=True)
        shutil.copytree(self.saved, self.out)

    def undisturbed(self):
        with faults() as counted:
            self.run()
        self.expected = files_of(self.out)
        self.restore()
        return counted.count

    def check_whole(self):
        """A folder that has a manifest is the old output or the new one."""
        found = {name: data for name, data in files_of(self.out).items() if name[0] != "."}
        assert "manifest.json" not in found or found in (self.before, self.expected)


@pytest.mark.parametrize("kills", [False, True], ids=["fails", "dies"])
@pytest.mark.parametrize(
    ("kind", "step"),
    [
        pytest.param("update", 9, id="update-some"),
        *(
            pytest.param(each, 1, id=each, marks=pytest.mark.slow)
            for each in ("fresh", "update", "overwrite")
        ),
    ],
)
def test_every_storage_operation_in_turn(tmp_path, texts, monkeypatch, kind, kills, step):
    scene = Scene(tmp_path, texts, kind, monkeypatch)
    operations, struck = scene.undisturbed(), 0
    for number in range(operations, 0, -(step * 2 - 1)):
        scene.restore()
        with faults(number, kills=kills) as fault, suppress(TokenmillError):
            scene.run()
        struck += bool(fault.struck)
        scene.check_whole()
        scene.run()
        assert files_of(scene.out) == scene.expected, fault.struck
    assert struck >= 0.9 * operations // (step * 2 - 1) > 2


STAGES = {
    "before training": lambda name, path: name == "writing" and path.endswith("/tokenizer.json"),
    "before publishing": lambda name, path: name == "writing" and "journal" in path,
    "with a journal": lambda name, path: name == "remove" and path.endswith("/manifest.json"),
    "while moving": lambda name, path: name == "move_to" and path.endswith(".parquet"),
}


@pytest.mark.parametrize("step", THOROUGHNESS)
@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("job", ["plain", "every phase"])
def test_every_work_file_damaged_in_turn(tmp_path, texts, monkeypatch, job, stage, step):
    scene = Scene(tmp_path, texts, "fresh", monkeypatch)
    if job == "every phase":  # It hashes, unpacks, scatters, relays and gathers.
        monkeypatch.setattr("tokenmill.corpus.plan._MOST_PASSES", 1)
        monkeypatch.setattr("tokenmill.output.shards.shuffling._BANDS", 2)
        write_corpus(scene.inputs / "large.jsonl.gz", texts[100:160])
        held_out = write_corpus(tmp_path / "held.jsonl", texts[3:6])
        scene.options |= {"shuffle": 1, "validation_inputs": held_out, "workers": 2}
    scene.undisturbed()
    with faults(STAGES[stage], kills=True):
        scene.run()
    scene.save()
    names = sorted(name for name, data in files_of(scene.out / ".tokenmill").items() if data)
    assert len(names) > 8
    if job == "every phase" and stage != "before training":
        folders = {name.split("/")[1] for name in names if name.startswith("work/")}
        assert folders >= {"held-out", "unpacked", "words", "sums", "shuffle", "receipts"}
    for number, name in list(enumerate(names))[:: step * 2 - 1]:
        scene.restore()
        DAMAGES[number % len(DAMAGES)](scene.out / ".tokenmill" / name)
        if step == 1 and number % len(DAMAGES):
            scene.run()
            assert files_of(scene.out) == scene.expected, name
            scene.restore()
            flip_a_bit(scene.out / ".tokenmill" / name)
        scene.run()
        assert files_of(scene.out) == scene.expected, name


@pytest.mark.parametrize("pattern", ["staging/*-part-*", "staging/manifest.json", "journal*.json"])
def test_damage_while_an_update_is_being_published(tmp_path, texts, monkeypatch, pattern):
    scene = Scene(tmp_path, texts, "update", monkeypatch)
    shutil.copy2(write_corpus(tmp_path / "0.jsonl", texts[:5]), scene.inputs)  # None is kept.
    scene.undisturbed()
    with faults(STAGES["while moving"], kills=True):
        scene.run()
    flip_a_bit(next((scene.out / ".tokenmill").glob(pattern)))
    scene.run()
    assert files_of(scene.out) == scene.expected


@pytest.mark.parametrize("pattern", ["work/words/*", "work/sums/*", "work/chunks/*", "staging/*/*"])
def test_damage_in_the_middle_of_a_run(tmp_path, texts, monkeypatch, pattern):
    scene, advance, damaged = Scene(tmp_path, texts, "fresh", monkeypatch), Monitor.advance, set()
    scene.undisturbed()

    def damage_each_new_file(monitor, amount):
        for path in set((scene.out / ".tokenmill").glob(pattern)) - damaged:
            if not path.name.startswith("."):
                damaged.add(path)
                flip_a_bit(path)
        advance(monitor, amount)

    with monkeypatch.context() as patch, suppress(TokenmillError):
        patch.setattr(Monitor, "advance", damage_each_new_file)
        scene.run()
    assert damaged
    scene.check_whole()
    scene.run()
    assert files_of(scene.out) == scene.expected


def test_what_is_published_is_synced_first(tmp_path, texts, monkeypatch):
    scene, log = Scene(tmp_path, texts, "overwrite", monkeypatch), []
    with faults(lambda name, path: log.append((name, path))):
        scene.run()
    first_removal = log.index(("remove", f"{scene.out}/manifest.json"))
    *moves, last_move = (at for at, (name, _) in enumerate(log) if name == "move_to")
    needed = {log[at][1] for at in (*moves, last_move)} | {f"{scene.out}/.tokenmill/journal.json"}
    needed |= {path.rpartition("/")[0] for path in needed}
    assert needed <= {path for name, path in log[:first_removal] if name == "flush"}
    folders = {("flush", f"{scene.out}/{name}") for name in ("data", "data/train", "tokenizer")}
    assert folders <= set(log[moves[-1] : last_move])
    assert ("flush", str(scene.out)) in log[last_move:]
