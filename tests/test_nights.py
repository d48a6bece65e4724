"""Night after night of changes to the input, and of kills, beside a model of the rows."""

import shutil
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from faults import faults
from helpers import manifest_of, reference_rows, rows_of, write_corpus
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

import tokenmill
from tokenmill import TokenmillError

pytestmark = pytest.mark.usefixtures("small_shards")
SIZES = st.sampled_from([0, 1, 3, 60])
WHICH = st.integers(0, 99)
CHANGES = st.tuples(
    st.sampled_from(["add", "grow", "rewrite", "remove", "rename", "copy"]), WHICH, SIZES
)


class Nights(RuleBasedStateMachine):
    """`held` is the model: the output's files in order, each as its name, texts and presence."""

    nights = 0

    def __init__(self, tokenizer, **options):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.options = {"tokenizer": tokenizer, "quiet": True, "workers": 2, **options}
        self.numbers, self.files, self.held = count(), {}, []
        self.write("anchor.jsonl", self.texts(1))
        for _ in range(5):
            self.change("add", 0, 3)
        self.night([], "stop", None)

    def teardown(self):
        shutil.rmtree(self.folder)

    def texts(self, documents):
        return [f"la ruota del mulino gira {next(self.numbers)} volte" for _ in range(documents)]

    def write(self, name, texts):
        write_corpus(self.folder / "in" / name, texts)
        self.files[name] = texts

    def change(self, kind, which, size):
        names = sorted(self.files.keys() - {"anchor.jsonl"})
        new = f"{which % 7}-{next(self.numbers)}.jsonl{'.gz' * (which % 3 == 0)}"
        if kind == "add" or not names:
            return self.write(new, self.texts(size))
        path = self.folder / "in" / (name := names[which % len(names)])
        if kind in ("grow", "rewrite"):
            return self.write(name, self.files[name] * (kind == "grow") + self.texts(size))
        if kind == "copy":
            self.write(new, self.files[name])
        if kind == "rename":
            path.rename(path.with_name(f"{next(self.numbers)}-{name}"))
            (new,) = {each.name for each in path.parent.iterdir()} - self.files.keys()
            self.files[new] = self.files[name]
        path.unlink(missing_ok=True)
        del self.files[name]
        return None

    def run(self, on_missing):
        return tokenmill.encode(
            self.folder / "in", self.folder / "out", on_missing=on_missing, **self.options
        )

    @rule(
        changes=st.lists(CHANGES, min_size=1, max_size=3),
        on_missing=st.sampled_from(["keep", "keep", "keep", "keep", "drop", "stop"]),
        killed_at=st.none() | st.integers(1, 120),
    )
    def night(self, changes, on_missing, killed_at):
        Nights.nights += 1
        for change in changes:
            self.change(*change)
        gone = [texts for name, texts in self.held if name not in self.files]
        if on_missing == "stop" and gone:
            with pytest.raises(TokenmillError, match="has lost"):
                self.run(on_missing)
            on_missing = "keep"
        if on_missing == "keep" and any(texts and texts in self.files.values() for texts in gone):
            with pytest.raises(TokenmillError, match="twice"):
                self.run(on_missing)
            on_missing = "drop"
        if killed_at:
            with faults(killed_at, kills=True), suppress(TokenmillError):
                self.run(on_missing)
        self.run(on_missing)

        stay = (each for each in self.held if each[0] in self.files or on_missing == "keep")
        self.held = [(name, self.files.get(name, texts)) for name, texts in stay]
        self.held += sorted(each for each in self.files.items() if each[0] not in dict(self.held))
        self.check()

    def check(self):
        out, texts = self.folder / "out", [text for _, some in self.held for text in some]
        expected, held_out = reference_rows(out / "tokenizer", texts), rows_of(out, "validation")
        assert rows_of(out) == [row for row in expected if row not in held_out]
        assert held_out == [row for row in expected if row in held_out]
        manifest = manifest_of(out)
        assert [(Path(e["path"]).name, e["documents"]) for e in manifest["inputs"]] == [
            (name, len(some)) for name, some in self.held
        ]
        assert max(map(len, manifest["files"])) < 70
        assert not (out / ".tokenmill").exists()
        if Nights.nights % 5 == 0:
            assert tokenmill.verify(out, quiet=True).reencoded_documents


@pytest.mark.parametrize("options", [{}, {"validation": 0.3, "shard_size": 300}], ids=str)
@pytest.mark.parametrize(
    ("runs", "steps"),
    [(2, 12), pytest.param(8, 70, marks=pytest.mark.slow)],
    ids=["some", "hundreds"],
)
def test_the_rows_follow_the_model(output, options, runs, steps):
    Nights.nights = 0
    chosen = settings(max_examples=runs, stateful_step_count=steps)
    run_state_machine_as_test(lambda: Nights(output, **options), settings=chosen)
    assert Nights.nights >= runs * steps // 3


@pytest.mark.parametrize("nights", [8, pytest.param(60, marks=pytest.mark.slow)])
def test_names_stay_short_as_one_file_goes_and_one_grows_each_night(output, nights):
    machine = Nights(output)
    for _ in range(nights):
        machine.change("add", 1, 1)
    machine.write("today.jsonl", [])
    machine.options["overwrite"], machine.held = True, []
    machine.night([], "keep", None)
    del machine.options["overwrite"]
    for _ in range(nights):
        machine.night([("remove", 0, 0), ("grow", -1, 1)], "keep", None)
    machine.teardown()
