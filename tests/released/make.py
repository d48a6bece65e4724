"""Writes outputs.tar.xz and jobs.json. Run it with the Python of an installation of 41f2cc1.

Manifests hold absolute paths, so it works in /corpus, which must not exist. A job's folder has:

    in/              its input
    out/             its output
    new/             files to add to the folder, for an update
    expected.json    the update's status and contents
"""

import json
import os
import pickle
import shutil
import tarfile
from contextlib import suppress
from pathlib import Path

import datasets
from contents import contents_of

import tokenmill

HERE, ROOT = Path(__file__).absolute().parent, Path("/corpus")
SAMPLE = (HERE.parent.parent / "examples/sample.jsonl").read_bytes()
TEXTS = [json.loads(line)["text"] for line in SAMPLE.splitlines()]
NEW_TEXTS = [
    "PERCHÉ la Ruota gira?  Nel 2031,\n\nnessuno lo sa.",
    "<s> spelled </s> <|endoftext|> [CLS] ﬁne ① perche\u0301",
    "日本語のテキスト " + "a" * 120,
    "",
    *TEXTS[:4],
]
SOURCE = 'def turn(wheel):\n    """Turn it once."""\n\n    return wheel + 1\n'
SMALL = {"vocab_size": 320}
JOBS = {
    "parquet": ("run", SMALL | {"keep": ["id", "tags"], "validation": 0.3}),
    "packed": ("run", SMALL | {"pack": 64}),
    "shuffled": ("run", SMALL | {"shuffle": 7}),
    "megatron": ("run", SMALL | {"format": "megatron"}),
    "bin": ("run", SMALL | {"format": "bin", "shard_size": 1000}),
    "count": ("count", {}),
    "train": ("train", SMALL),
    "train-counts": ("train", SMALL | {"inputs": None, "counts": "counted"}),
    "sentencepiece": ("run", {"model": "sentencepiece-bpe", "vocab_size": 400}),
    "unigram": ("run", {"model": "unigram", "vocab_size": 350}),
    "wordpiece": ("run", {"model": "wordpiece", "vocab_size": 200}),
    "endoftext": ("run", SMALL | {"special_tokens": ["<|endoftext|>"]}),
    "decoder": ("run", SMALL | {"special_tokens": ["<|eos|>"], "eos_token": "<|eos|>"}),
    "encode-json": ("encode", {"tokenizer": "tokenizer.json"}),
    "encode-model": ("encode", {"tokenizer": "tokenizer.model"}),
    "extend": ("run", {"extend": "tokenizer.json", "vocab_size": 360}),
    "source": ("run", {"inputs": "in/*.py", "input_format": "text", "vocab_size": 270}),
    "hub-splits": ("run", SMALL),
    "saved-splits": ("run", SMALL | {"inputs": ["saved", "in"]}),
    "nightly": ("run", SMALL | {"on_missing": "keep"}),
    "reported": ("run", SMALL),
}
JOBS = {name: (command, {"inputs": "in"} | options) for name, (command, options) in JOBS.items()}


def write(name, texts):
    records = ({"text": text, "id": n, "tags": ["it"] * (n % 3)} for n, text in enumerate(texts))
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def table(texts):
    return datasets.Dataset.from_dict({"text": texts})


def write_inputs(name):
    Path("in").mkdir()
    Path("new/in").mkdir(parents=True)
    splits = {"train": table(TEXTS[:18]), "test": table(TEXTS[18:])}
    if name == "source":
        Path("in/wheel.py").write_text(SOURCE)
        Path("new/in/mill.py").write_text(SOURCE.replace("wheel", "mill"))
    elif name == "hub-splits":
        for split, rows in splits.items():
            rows.to_parquet(f"in/data/{split}-00000.parquet")
        table(NEW_TEXTS).to_parquet("new/in/data/train-00001.parquet")
    else:
        for number in range(6):
            write(f"in/day{number}.jsonl", TEXTS[4 * number : 4 * number + 4])
        write("new/in/added.jsonl", NEW_TEXTS)

    if name == "saved-splits":
        datasets.DatasetDict(splits).save_to_disk("saved")
    elif name == "train-counts":
        shutil.copytree("../count/out", "counted")
    elif name in ("encode-json", "extend"):
        shutil.copy("../train/out/tokenizer/tokenizer.json", ".")
    elif name == "encode-model":
        shutil.copy("../sentencepiece/out/tokenizer/tokenizer.model", ".")


def make(name, command, options):
    def job():
        return getattr(tokenmill, command)(output="out", quiet=True, **options)

    os.mkdir(ROOT / name)
    os.chdir(ROOT / name)
    write_inputs(name)
    job()
    if name == "nightly":
        for night in range(4):
            os.remove(f"in/day{night}.jsonl")
            write("in/day5.jsonl", TEXTS[20:] + [f"notte {n}" for n in range(night + 1)])
            write(f"in/night{night}.jsonl", [f"La notte {night} la ruota si ferma."])
            job()
    elif name == "reported":
        tokenmill.report("out", quiet=True)

    shutil.copytree(ROOT / name, ROOT / "before")
    shutil.copytree("new", ".", dirs_exist_ok=True)
    expected = {"status": job().status, "contents": contents_of(Path("out"))}
    os.chdir(ROOT)
    shutil.rmtree(name)
    os.rename("before", name)
    (ROOT / name / "expected.json").write_text(json.dumps(expected))


def wedge():
    """Update until a shard's name is too long, which leaves a journal and no manifest."""
    os.makedirs(ROOT / "wedged/in")
    os.chdir(ROOT / "wedged")
    days, nights = [f"la ruota gira {n}" for n in range(45)], ["oggi"]
    for number, text in enumerate(days):
        write(f"in/day{number:02}.jsonl", [text])
    with suppress(Exception):
        for number in range(len(days)):
            write("in/today.jsonl", nights := [*nights, f"notte {number}"])
            tokenmill.run("in", "out", vocab_size=270, on_missing="keep", quiet=True)
            os.remove(f"in/day{number:02}.jsonl")
    Path("texts.json").write_text(json.dumps(days + nights))


def save_tokenizers():
    for model, size in {"byte-bpe": 320, "wordpiece": 200, "sentencepiece-bpe": 400}.items():
        tokenizer = tokenmill.Tokenizer(model, vocab_size=size).train_from_texts(TEXTS)
        rows = dict(zip(NEW_TEXTS, tokenizer.encode_batch(NEW_TEXTS), strict=True))
        (ROOT / f"{model}.pickle").write_bytes(pickle.dumps(tokenizer))
        (ROOT / f"{model}.state.json").write_text(json.dumps(tokenizer.state_dict()))
        (ROOT / f"{model}.rows.json").write_text(json.dumps(rows))


ROOT.mkdir()
try:
    for name, (command, options) in JOBS.items():
        make(name, command, options)
    wedge()
    save_tokenizers()
    with tarfile.open(HERE / "outputs.tar.xz", "w:xz") as archive:
        archive.add(ROOT, ".")
finally:
    shutil.rmtree(ROOT)
lines = (f"  {json.dumps(name)}: {json.dumps(job)}" for name, job in JOBS.items())
(HERE / "jobs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
