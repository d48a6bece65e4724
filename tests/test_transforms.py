"""The transforms, in pipelines that are not tokenmill's own."""

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import DirectOptions
from apache_beam.testing.util import assert_that, equal_to
from helpers import (
    check_the_example,
    files_of,
    reference_rows,
    rows_of,
)

import tokenmill
from tokenmill.models import make_model
from tokenmill.pipelines import open_pipeline
from tokenmill.transforms import (
    CountWords,
    EncodeDocuments,
    ReadCorpus,
    TrainTokenizer,
    WriteCounts,
    WriteShards,
)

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
