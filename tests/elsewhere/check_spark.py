"""Spark reads outputs' shards. It runs in an environment of its own: check_spark.py DIR..."""

import sys
from pathlib import Path

import pyarrow.parquet as pq
from pyspark.sql import SparkSession

builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
for key in ("spark.driver.host", "spark.driver.bindAddress"):
    builder = builder.config(key, "127.0.0.1")
spark = builder.getOrCreate()
for shards in (Path(name, "data", "train") for name in sys.argv[1:]):
    rows = sorted(row.input_ids for row in spark.read.parquet(str(shards)).collect())
    assert rows == sorted(pq.read_table(shards)["input_ids"].to_pylist())
    print(f"Spark {spark.version} read {len(rows)} rows.")
spark.stop()
