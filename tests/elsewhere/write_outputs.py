"""Write a corpus and an output for each model, for other checks to read: write_outputs.py DIR"""

import sys
from pathlib import Path

import tokenmill
from tokenmill.options import MODELS

sys.path.append(str(Path(__file__).parent.parent))
from helpers import prose, write_corpus

folder = Path(sys.argv[1])
corpus = write_corpus(folder / "corpus.jsonl", prose(documents=600, seed=0))
for model in MODELS:
    tokenmill.run(corpus, folder / model, model=model, vocab_size=1000, quiet=True)
