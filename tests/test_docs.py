"""The examples in the docs run, and so do those of the release 41f2cc1, in released/examples/.

A page's shell commands and Python blocks run in order, in one folder and in this process.
"""

import re
import runpy
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path
from unittest import mock

import pytest
from helpers import ROOT, SAMPLE, read_texts, rows_of, write_corpus
from layouts import write_ranks

import tokenmill
from tokenmill.cli import exit_status

FROZEN = ROOT / "tests/released/examples"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(FROZEN.glob("*.md"))]
NOT_RUN = re.compile(
    r"(?i:flink|spark|airflow|torch)|cluster|sbatch|train_model|extend_embeddings|benchmarks/"
    r"|--dataset |\w://"
    r"|^(uv|pip|git|mvn|pytest|scripts/|\.ci/)"
)
"""What needs a cluster, a cloud, a large download or another program, or installs or tests."""
HUB_NAME = re.compile(r"--(tokenizer|extend|like|compare) (?!examples/|\S*/tokenizer)[\w-]+/")


def steps_of(markdown):
    """Each shell command and Python block that can run here, after its language."""
    steps = []
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", markdown, re.DOTALL):
        lines = block.replace("\\\n", "").splitlines()
        for code in lines if language == "sh" else [textwrap.dedent(block)]:
            code = code.strip().removeprefix("uv run ")
            if code and not NOT_RUN.search(code):
                steps.append((language, code))
    return steps


def run_step(step, names):
    language, code = step
    if language == "python":
        exec(re.sub(r"(?m)^(?=\w+ == )", "assert ", code), names)
        return
    program, *arguments = shlex.split(code, comments=True) or [""]
    is_plain = {">", ">>", "|", "&&"}.isdisjoint(arguments)
    if program == "tokenmill" and is_plain:
        assert exit_status(arguments) == 0, code
    elif program == "python" and is_plain and arguments[0].endswith(".py"):
        with mock.patch.object(sys, "argv", arguments):
            runpy.run_path(arguments[0], run_name="__main__")
    else:
        code = f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH; {code}"
        subprocess.run(["bash", "-eo", "pipefail", "-c", code], check=True)


def set_the_scene(code):
    """Make the corpora and the output that a page takes for granted. Returns its Python names."""
    for folder, ending in re.findall(r"""['"]([\w/-]+)/\*(\.[\w.]+)['"]""", code):
        write_corpus(Path(folder, "a" + ending), read_texts(SAMPLE))
    if "my-clone" in code:
        for split, texts in {"train": read_texts(SAMPLE), "validation": ["uno"]}.items():
            write_corpus(Path(f"my-clone/it/{split}.jsonl"), texts)
        Path("my-clone/README.md").write_text(
            "---\nconfigs:\n- config_name: it\n  data_dir: it\n---\n"
        )
    if re.search(r"(verify|report|show|cat) out\b", code) and "--output out " not in code:
        tokenmill.run(SAMPLE, "out", vocab_size=500, format="bin" if ".bin" in code else "parquet")
    if "original/tokenizer.model" in code:
        tokens = (n.to_bytes((n.bit_length() + 7) // 8 or 1) for n in range(128_000))
        write_ranks(Path("original/tokenizer.model"), {t: n for n, t in enumerate(tokens)})
    if "row == " not in code:
        return {}
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained("out/tokenizer")
    return {"row": rows_of(Path("out"))[0], "text": read_texts(SAMPLE)[0], "tokenizer": tokenizer}


def cases():
    """A page with steps that use the Hub runs twice: without those steps, and whole."""
    for page in PAGES:
        steps, name = steps_of(page.read_text()), str(page.relative_to(ROOT))
        offline = [step for step in steps if not HUB_NAME.search(step[1])]
        if offline:
            is_slow = re.search(r"\b(transformers|datasets)\b|row == |own_pipeline", str(offline))
            yield pytest.param(page, offline, id=name, marks=[pytest.mark.slow] * bool(is_slow))
        if offline != steps:
            yield pytest.param(page, steps, id=f"{name}-hub", marks=pytest.mark.hub)


@pytest.mark.parametrize(("page", "steps"), list(cases()))
def test_a_page(tmp_path, monkeypatch, page, steps):
    monkeypatch.chdir(tmp_path)
    Path("configs").symlink_to(ROOT / "configs")
    Path("examples").symlink_to(FROZEN if page.parent == FROZEN else ROOT / "examples")
    code = "\n".join(code for _, code in steps)
    if "load_dataset" in code:
        monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    names = set_the_scene(code)
    for step in steps:
        run_step(step, names)
