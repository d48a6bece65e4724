"""Write the train.bin, val.bin and meta.pkl that nanoGPT reads, from an output in --format bin."""

import argparse
import json
import pickle
import shutil
import sys
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", type=Path, help="tokenmill's output folder")
parser.add_argument("target", type=Path, help="a folder in nanoGPT's data/")
parser.add_argument("--dtype", default="uint16", help="what get_batch in train.py reads")
arguments = parser.parse_args()

manifest = json.loads((arguments.output / "manifest.json").read_bytes())
layout, shards = manifest.get("layout", {}), manifest["shards"]
if layout.get("format") != "bin" or not any(shard["split"] == "validation" for shard in shards):
    sys.exit("nanoGPT needs an output that was written with --format bin and --validation.")
if (dtype := layout["dtype"]) != arguments.dtype:
    sys.exit(
        f"The ids are {dtype}, and nanoGPT would read them as {arguments.dtype}. "
        f"Make get_batch in its train.py read np.{dtype}, and then add --dtype {dtype} here."
    )

arguments.target.mkdir(parents=True, exist_ok=True)
for split, name in {"train": "train.bin", "validation": "val.bin"}.items():
    with (arguments.target / name).open("wb") as joined:
        for shard in shards:
            if shard["split"] == split:
                with (arguments.output / shard["path"]).open("rb") as part:
                    shutil.copyfileobj(part, joined)
meta = {"vocab_size": layout["vocab_size"]}
(arguments.target / "meta.pkl").write_bytes(pickle.dumps(meta))
