"""The best chain, as far as its tokenizer: train_gigabpe.py GLOB DIR"""

import os

from best_chain import extract, train
from common import OUTPUT

extract()
(OUTPUT / "tokenizer.json").write_bytes(train())
os._exit(0)
