"""Write a corpus and an output for each recipe, for other checks to read: write_outputs.py DIR"""

import sys
from pathlib import Path

import tokenmill
from tokenmill.output.shards import long_rows, parquet

sys.path.append(str(Path(__file__).parent.parent))
from helpers import RECIPES, prose, rows_of, write_corpus

folder = Path(sys.argv[1])
corpus = write_corpus(folder / "corpus.jsonl", prose(documents=600, seed=0))
for number, recipe in enumerate(RECIPES):
    name = f"{number:02}-{recipe.get('model', 'byte-bpe')}"
    tokenmill.run(corpus, folder / name, **{"vocab_size": 1000} | recipe, quiet=True)
tokenmill.run(
    corpus, folder / "extended", extend=folder / "00-byte-bpe", vocab_size=1200, quiet=True
)
parquet._ROW_GROUP_TOKENS, long_rows._PAGE_TOKENS = 100, 32
tokenmill.run(corpus, folder / "long-rows", vocab_size=1000, quiet=True)
assert max(map(len, rows_of(folder / "long-rows"))) > parquet._ROW_GROUP_TOKENS
