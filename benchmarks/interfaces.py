"""The main job through each of tokenmill's Python interfaces: interfaces.py GLOB DIR NAME"""

import sys
from pathlib import Path

from corpora import texts_of

corpus, output, name = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
OPTIONS = {"vocab_size": 52_000, "min_frequency": 10}
GPT2 = "openai-community/gpt2"


def function(inputs=corpus):
    import tokenmill

    tokenmill.run(inputs, output, **OPTIONS)


def dataset():
    import datasets

    function(datasets.Dataset.from_dict({"text": list(texts_of(corpus))}))


def transforms(on_strings=False):
    import apache_beam as beam

    from tokenmill import transforms
    from tokenmill.models import make_model
    from tokenmill.pipelines import open_pipeline

    model = make_model(**OPTIONS)
    with open_pipeline() as pipeline:
        if on_strings:
            files = pipeline | beam.Create(sorted(map(str, Path(corpus).parent.iterdir())))
            documents = files | beam.FlatMap(texts_of)
        else:
            documents = pipeline | transforms.ReadCorpus(corpus)
        words = documents | transforms.CountWords(model, work=output / "work")
        tokenizer = words | transforms.TrainTokenizer(model, output / "tokenizer")
        if on_strings:
            documents | transforms.EncodeDocuments(tokenizer) | beam.Map(len)
        else:
            documents | transforms.WriteShards(tokenizer, output / "data")


def train_from_texts():
    from tokenmill import Tokenizer

    Tokenizer(**OPTIONS).train_from_texts(texts_of(corpus))


def train_peer():
    import gigatoken

    text = "<|end|>".join(texts_of(corpus)).encode()
    gigatoken.train_bpe(text, OPTIONS["vocab_size"], [], separator=b"<|end|>")


def encode_batch():
    from tokenmill import Tokenizer

    Tokenizer.from_file(GPT2).encode_batch(list(texts_of(corpus)))


def encode_peer():
    import gigatoken
    from huggingface_hub import hf_hub_download

    tokenizer = gigatoken.Tokenizer.from_json(
        Path(hf_hub_download(GPT2, "tokenizer.json")).read_bytes()
    )
    tokenizer.encode_batch_list(list(texts_of(corpus)))


{
    "function": function,
    "dataset": dataset,
    "transforms": transforms,
    "transforms-on-strings": lambda: transforms(on_strings=True),
    "Tokenizer.train_from_texts": train_from_texts,
    "Tokenizer.train_from_texts-peer": train_peer,
    "Tokenizer.encode_batch": encode_batch,
    "Tokenizer.encode_batch-peer": encode_peer,
}[name]()
