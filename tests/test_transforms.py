"""The transforms, in pipelines that are not tokenmill's own."""

import threading
from collections import Counter
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import ClassVar

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import DirectOptions
from apache_beam.testing.util import assert_that, equal_to
from helpers import (
    check_the_example,
    files_of,
    manifest_of,
    reference_rows,
    rows_of,
    write_corpus,
)

import tokenmill
from tokenmill.models import make_model
from tokenmill.pipelines import open_pipeline
from tokenmill.pipelines.runners.local import local_pipeline
from tokenmill.transforms import (
    CountPairs,
    CountWords,
    EncodeDocuments,
    ReadCorpus,
    ReadCounts,
    RunTasks,
    TrainTokenizer,
    WriteCounts,
    WriteShards,
)
from tokenmill.transforms.encode import WrittenShard
from tokenmill.work.task import Task

MODEL = make_model("byte-bpe", vocab_size=1500)


def test_counting_strings(tmp_path):
    with open_pipeline(workers=3) as pipeline:
        words = (
            pipeline | beam.Create(["la la", "la la", "l'ala"]) | CountWords(MODEL, work=tmp_path)
        )
        counts = words | beam.FlatMapTuple(lambda _, table: table.to_dict().items())
        assert_that(counts, equal_to([("la", 2), (" la", 2), ("l", 1), ("'", 1), ("ala", 1)]))


def test_strings_give_the_main_jobs_result_when_bundles_repeat(tmp_path, texts, output):
    with open_pipeline(workers=2) as pipeline:
        pipeline.options.view_as(DirectOptions).direct_runner_bundle_repeat = 1
        documents = pipeline | beam.Create(texts)
        documents | CountWords(MODEL, work=tmp_path) | WriteCounts(MODEL, tmp_path / "counts")
        tables = documents | EncodeDocuments(output)
        rows = tables | beam.FlatMap(lambda table: table["input_ids"].to_pylist())
        assert_that(rows, equal_to(reference_rows(output / "tokenizer", texts)))
    tokenmill.train(counts=tmp_path / "counts", output=tmp_path / "out", vocab_size=1500)
    assert files_of(tmp_path / "out/tokenizer") == files_of(output / "tokenizer")


def test_the_whole_job_as_one_pipeline(tmp_path, corpus, output):
    with open_pipeline() as pipeline:
        shards = pipeline | ReadCorpus(corpus)
        tokenizer = (
            shards | CountWords(MODEL, work=tmp_path) | TrainTokenizer(MODEL, tmp_path / "t")
        )
        shards | WriteShards(tokenizer, tmp_path / "data/train")
    assert rows_of(tmp_path) == rows_of(output)


def test_an_element_that_is_not_a_string(tmp_path):
    with pytest.raises(Exception, match="must be a str, not bytes"), open_pipeline() as pipeline:
        pipeline | beam.Create([b"text"]) | CountWords(MODEL, work=tmp_path)


def test_the_example(tmp_path):
    check_the_example(tmp_path)


def test_old_files_are_not_written_over(output):
    with pytest.raises(tokenmill.TokenmillError, match="not empty"):
        WriteShards(output, output / "data/train")
    with pytest.raises(tokenmill.TokenmillError, match="not empty"):
        TrainTokenizer(MODEL, output / "tokenizer")


def test_reading_a_weighted_sum_of_counts(tmp_path):
    for name, texts in (("a", ["la la"]), ("b", ["la ruota"])):
        tokenmill.count(write_corpus(tmp_path / f"{name}.jsonl", texts), tmp_path / name)
    with open_pipeline() as pipeline:
        reading = ReadCounts(
            MODEL, [tmp_path / "a", tmp_path / "b"], work=tmp_path / "w", weights=[0.3, 0.2]
        )
        words = pipeline | reading
        counts = words | beam.FlatMapTuple(
            lambda _, table: zip(*table.to_arrow().to_pydict().values(), strict=True)
        )
        assert_that(counts, equal_to([("la", 5), (" la", 3), (" ruota", 2)]))
        pairs = words | CountPairs(MODEL) | "Total" >> beam.Map(lambda pairs: pairs["count"].sum())
        assert_that(pairs, equal_to([5 * 1 + 3 * 2 + 2 * 5]), label="pairs")


def test_results_are_typed_and_totals_are_metrics(tmp_path, corpus, output):
    pipeline = local_pipeline(2)
    shards = (
        pipeline
        | ReadCorpus(corpus)
        | WriteShards(output, tmp_path / "out", work=tmp_path / "w", shuffle=1)
    )
    assert shards.element_type is WrittenShard
    assert_that(
        shards | beam.Map(lambda s: s.sha256 == sha256(Path(s.path).read_bytes()).hexdigest()),
        equal_to([True]),
    )
    found = Counter()
    for counter in pipeline.run().metrics().query()["counters"]:
        found[counter.key.metric.namespace, counter.key.metric.name] += counter.result
    totals = manifest_of(output)["totals"]
    for name in ("documents", "text_bytes", "tokens"):
        assert found["tokenmill", name] == totals[name]


def test_a_tasks_error_fails_any_pipeline(tmp_path):
    (tmp_path / "a.jsonl").write_text("{")
    with (
        pytest.raises(Exception, match="line 1: broken JSON"),
        beam.Pipeline("FnApiRunner") as pipeline,
    ):
        pipeline | ReadCorpus(tmp_path / "a.jsonl") | CountWords(MODEL, work=tmp_path / "w")


def test_counting_carries_on_from_its_work_folder(tmp_path, corpus, monkeypatch):
    for name in ("first", "again"):
        with open_pipeline() as pipeline:
            words = pipeline | ReadCorpus(corpus) | CountWords(MODEL, work=tmp_path / "work")
            words | WriteCounts(MODEL, tmp_path / name)
        monkeypatch.delattr("tokenmill.corpus.shards.FilePortion._batches", raising=False)
    assert files_of(tmp_path / "again") == files_of(tmp_path / "first")


@dataclass(frozen=True)
class Meet(Task[int]):
    """Task 0 ends only once all the others have, which one other worker must therefore take."""

    number: int
    ended: ClassVar = threading.Semaphore(0)

    def run(self, advance) -> int:
        if self.number:
            self.ended.release()
        else:
            assert all(self.ended.acquire(timeout=20) for _ in range(9))
        return self.number


def test_workers_take_tasks_as_they_come_free():
    with open_pipeline(workers=2) as pipeline:
        tasks = pipeline | beam.Create([Meet(None, n) for n in range(10)], reshuffle=False)
        assert_that(tasks | RunTasks(Meet), equal_to(range(10)))


def test_flattened_collections_cannot_overwrite_each_other(tmp_path, output):
    def both(pipeline, more):
        reading = {n: ReadCorpus(write_corpus(tmp_path / f"{n}.jsonl", [n])) for n in "ab"}
        return [pipeline | n >> more(each) for n, each in reading.items()] | beam.Flatten()

    with pytest.raises(Exception, match="both wrote"), local_pipeline(1) as pipeline:
        both(pipeline, lambda read: read) | WriteShards(output, tmp_path / "shards")
    pipeline = local_pipeline(1)
    words = both(pipeline, lambda read: read | CountWords(MODEL, work=tmp_path / "work"))
    with pytest.raises(Exception, match="both wrote"), pipeline:
        words | WriteCounts(MODEL, tmp_path / "counts")


def test_two_steps_cannot_write_to_one_folder(tmp_path, corpus, output):
    portions = local_pipeline(1) | ReadCorpus(corpus)
    portions | "first" >> WriteShards(output, tmp_path)
    with pytest.raises(tokenmill.TokenmillError, match="Two steps write to"):
        portions | "second" >> WriteShards(output, tmp_path)


def test_flattened_partitions_are_summed_for_training(tmp_path):
    model = make_model("word", min_frequency=2)
    with local_pipeline(1) as pipeline:
        counting = {n: beam.Create([f"y {n}"]) | CountWords(model, work=tmp_path) for n in "ab"}
        both = [pipeline | name >> each for name, each in counting.items()] | beam.Flatten()
        both | TrainTokenizer(model, tmp_path / "out")
    assert tokenmill.Tokenizer.from_file(tmp_path / "out").tokenize("y a") == ["y", "<unk>"]


@pytest.mark.parametrize("step", [TrainTokenizer, WriteCounts])
def test_partitions_of_another_word_rule_are_refused(tmp_path, step):
    pipeline = local_pipeline(1)
    words = pipeline | beam.Create(["a b"]) | CountWords(MODEL, work=tmp_path / "work")
    with pytest.raises(Exception, match="were made by ByteLevel"), pipeline:
        words | step(make_model("word"), tmp_path / "out")


@dataclass(frozen=True)
class Wait(Task[int]):
    number: int
    everyone: ClassVar = threading.Barrier(8)

    def run(self, advance):
        return Wait.everyone.wait(60)


def test_more_workers_than_cores_all_run_when_they_only_wait(monkeypatch):
    monkeypatch.setattr("tokenmill.work.turns.cores", lambda: 1)
    with local_pipeline(8) as pipeline:
        tasks = pipeline | beam.Create([Wait(None, number) for number in range(8)])
        assert_that(tasks | RunTasks(Wait), equal_to(range(8)))
