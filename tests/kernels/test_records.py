"""The kernels that find records, and the hash, beside slow references."""

import csv
import io
import json
import re

import numpy as np
import xxhash
from helpers import as_ragged, to_texts
from hypothesis import given
from hypothesis import strategies as st

from tokenmill.kernels.csv_rows import find_rows
from tokenmill.kernels.json_records import rewrite_as_lines, survey_lines
from tokenmill.kernels.text_documents import split_text
from tokenmill.kernels.xxh64 import hash_rows

awkward = st.text('"\\,[]{}\n\r -a', max_size=150)
values = st.recursive(awkward, lambda inner: st.lists(inner, max_size=3), max_leaves=5)
records = st.lists(st.dictionaries(awkward, values, max_size=2), max_size=4)


def block(text):
    return np.frombuffer(bytearray(text.encode()), np.uint8)


def depth(value):
    inner = value.values() if isinstance(value, dict) else value
    return 0 if isinstance(value, str) else 1 + max(map(depth, inner), default=0)


@given(st.lists(st.binary(max_size=150)), st.integers(0, 2**64 - 1))
def test_xxh64(rows, seed):
    hashes = hash_rows(*as_ragged(rows, np.uint8), seed)
    assert hashes.tolist() == [xxhash.xxh64_intdigest(row, seed) for row in rows]


@given(records)
def test_a_survey_of_lines(records):
    lines = "".join(json.dumps(record) + "\n" for record in records)
    assert survey_lines(block(lines)) == (len(records), max(map(depth, records), default=0), True)
    assert not survey_lines(block(lines + "{} {}"))[2]


@given(records, st.sampled_from([None, 1]))
def test_an_array_becomes_lines(records, indent):
    data = block(json.dumps(records, indent=indent)[1:])
    assert rewrite_as_lines(data, True) == (len(data), True)
    assert [json.loads(line) for line in data.tobytes().splitlines() if line.strip()] == records


@given(st.lists(st.lists(awkward.map("a".__add__), min_size=1, max_size=3), max_size=5))
def test_csv_rows(rows):
    lines = []
    for row in rows:
        csv.writer(line := io.StringIO()).writerow(row)
        lines.append(line.getvalue())
    starts, fields, _ = find_rows(block("".join(lines)), ",", '"', is_last=True)
    assert (list(np.diff(starts)), list(fields)) == (list(map(len, lines)), list(map(len, rows)))


@given(st.text("\n\t -a", max_size=200), st.sampled_from(["\n", "", "--", "\n-\n"]))
def test_documents_of_text(text, separator):
    parts = text.split(separator) if separator else re.split(r"\n[ \t]*\n", text)
    expected = [re.sub(r"\A\s*\n|\n\s*\Z", "", part) for part in parts if part.strip()]
    assert to_texts(split_text(block(text), separator.encode(), is_last=True)[0]) == expected


@given(awkward, st.booleans())
def test_any_bytes_stay_in_bounds(text, is_last):
    assert survey_lines(block(text))[0] == text.count("\n")
    assert rewrite_as_lines(block(text), is_last)[0] <= len(text)
    assert find_rows(block(text), ",", '"', is_last=is_last, is_padded=True)[0][-1] <= len(text)
    assert split_text(block(text), b"--", is_last=is_last)[2] <= len(text)
