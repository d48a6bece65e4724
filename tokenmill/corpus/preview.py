"""What the driver learns from the first records, before any task starts."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from tokenmill.corpus.files import InputFile, Kept, Limit, Reading
from tokenmill.corpus.formats import format_of
from tokenmill.corpus.reader import read_records
from tokenmill.errors import UsageError

TYPES = {"string": pa.string(), "int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}
_RESERVED = ("input_ids",)
_ENOUGH_RECORDS = 1000


def first_documents(files: Sequence[InputFile], reading: Reading, wanted: int) -> list[InputFile]:
    """The files that hold the first so many documents, with a limit on the last."""
    for number, file in enumerate(files):
        documents = size = 0
        for texts, _ in read_records(replace(file, limit=Limit(wanted, 0)), reading):
            documents, size = documents + len(texts), size + texts.nbytes
        if documents == wanted:
            return [*files[:number], replace(file, limit=Limit(documents, size))]
        wanted -= documents
    return list(files)


def parse_kept(names: Sequence[str]) -> tuple[Kept, ...]:
    """From `FIELD` or `FIELD:TYPE`."""
    keep = {}
    for given in names:
        name, _, kind = given.rpartition(":")
        kept = Kept(name, TYPES[kind]) if name and kind in TYPES else Kept(given, None)
        if kept.name in _RESERVED:
            raise UsageError(f"--keep cannot take {kept.name!r}, which is a column of the output.")
        keep[kept.name] = kept
    return tuple(keep.values())


def with_types(files: Sequence[InputFile], reading: Reading) -> Reading:
    """Give each kept field that has no type the one that suits the first records."""
    if all(kept.type for kept in reading.keep):
        return reading
    seen: list[set[pa.DataType]] = [set() for _ in reading.keep]
    records, has_json = 0, False
    for file, (texts, columns) in ((f, batch) for f in files for batch in read_records(f, reading)):
        has_json |= format_of(file, reading) == "json"
        for types, column in zip(seen, columns, strict=True):
            types |= {column.type} if column.null_count < len(column) else set()
        if (records := records + len(texts)) >= _ENOUGH_RECORDS:
            break
    for kept, types in zip(reading.keep, seen, strict=True):
        if records and not kept.type and not types:
            raise UsageError(
                f"--keep {kept.name}: none of the first {records:,} records has that field; "
                f"if later ones do, give its type, as in --keep {kept.name}:string."
            )
    keep = (
        Kept(kept.name, kept.type or _common(types, has_json))
        for kept, types in zip(reading.keep, seen, strict=True)
    )
    return replace(reading, keep=tuple(keep))


def _common(types: set[pa.DataType], has_json: bool) -> pa.DataType:
    """A type that holds values of all these types. Any value can be kept as a string."""
    try:
        schemas = [pa.schema([("", each)]) for each in sorted(types, key=str)]
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowException, ValueError):
        return pa.string()
    # In JSON, lists that have all been empty may go on to hold anything.
    is_unknown = has_json and _has_null(kind)
    return pa.string() if is_unknown or kind == pa.large_string() else _widened(kind)


def _has_null(kind: pa.DataType) -> bool:
    children = (kind.field(number).type for number in range(kind.num_fields))
    return kind == pa.null() or any(map(_has_null, children))


def _widened(kind: pa.DataType) -> pa.DataType:
    """A type that later files fit too: any part may be null, and one that always was is text."""
    if pa.types.is_struct(kind):
        return pa.struct([(each.name, _widened(each.type)) for each in kind])
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _widened(kind.item_type))
    if pa.types.is_dictionary(kind):
        return _widened(kind.value_type)
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(_widened(kind.value_type))
    if pa.types.is_large_list(kind):
        return pa.large_list(_widened(kind.value_type))
    return pa.string() if kind in (pa.null(), pa.string_view()) else kind
