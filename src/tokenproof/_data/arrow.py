"""Parquet files and `datasets`' data sets. Each column is read only when it is asked for."""

from dataclasses import replace
from functools import cache
from typing import Any

from tokenproof._data.limits import failing_as, require_within_limit
from tokenproof._data.table import Table

_ROWS_AT_ONCE = 128
_FIX = "Export it again"


def table_of_parquet(source: str, content: bytes) -> Table:
    import pyarrow.parquet

    with failing_as(f"{source} is not a Parquet file", source, _FIX):
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        schema = file.schema_arrow
    require_within_limit(source, cells=file.metadata.num_rows)

    @cache
    def column(index: int) -> list[Any]:
        name = schema.names[index]
        with failing_as(f"The column {name!r} of {source} cannot be read", source, _FIX):
            return _cells_within_limits(source, file, name)

    table = Table(source, schema.names, file.metadata.num_rows, column, not_text=_not_text(schema))
    # A file saved by `datasets` names its classes, and their order may differ from the model's.
    if b"huggingface" in (schema.metadata or {}):
        import datasets

        with failing_as(f"The names of the classes in {source} cannot be read", source, _FIX):
            return replace(table, class_names=_class_names(datasets.Features.from_arrow_schema(schema)))
    return table


def table_of_dataset(source: str, dataset: Any) -> Table:
    class_names = _class_names(dataset.features or {})
    if not hasattr(dataset, "__len__"):  # an IterableDataset, whose columns may not be known beforehand
        return replace(Table.of_records(source, dataset.with_format(None)), class_names=class_names)
    names = dataset.column_names
    return Table(
        source,
        names,
        len(dataset),
        column=cache(lambda index: dataset.select_columns([names[index]]).to_dict()[names[index]]),
        class_names=class_names,
        not_text=_not_text(dataset.data.schema),
    )


def _cells_within_limits(source: str, file: Any, name: str) -> list[Any]:
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
    chunks = [chunk for chunk in chunks if f"{chunk.path_in_schema}.".startswith(f"{name}.")]
    stored_size = sum(chunk.total_uncompressed_size for chunk in chunks)
    require_within_limit(source, stored_size, cells=sum(chunk.num_values for chunk in chunks))
    parts, size = [], 0
    for batch in file.iter_batches(_ROWS_AT_ONCE, columns=[name]):
        size += batch.nbytes  # the stored size counts a repeated value once
        require_within_limit(source, size)
        parts.append(batch.column(0))
    return [cell for part in parts for cell in part.to_pylist()]


def _not_text(schema: Any) -> frozenset[int]:
    from pyarrow import types

    def holds_strings(kind: Any) -> bool:
        kind = kind.value_type if types.is_dictionary(kind) else kind
        return types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind)

    return frozenset(index for index, kind in enumerate(schema.types) if not holds_strings(kind))


def _class_names(features: Any) -> dict[str, list[str]]:
    # A multi-label column is a list of class labels.
    items = {name: getattr(feature, "feature", feature) for name, feature in features.items()}
    return {name: list(item.names) for name, item in items.items() if getattr(item, "names", None)}
