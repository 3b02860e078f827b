"""Columns as Arrow, which is imported only when a table is asked for."""

from decimal import Decimal
from typing import TYPE_CHECKING, Any

from emberline.model.columns import Int64s, Strings
from emberline.model.profile import SampleType

if TYPE_CHECKING:
    import pyarrow


def arrow_table(**columns: Any) -> "pyarrow.Table":
    """A column is Strings, a list of text, a NumPy array or an Arrow array."""
    import pyarrow

    for name, column in columns.items():
        if isinstance(column, Strings):
            buffers = map(pyarrow.py_buffer, (column.offsets, column.data))
            columns[name] = pyarrow.LargeStringArray.from_buffers(len(column), *buffers)
        elif isinstance(column, list):
            columns[name] = pyarrow.array(column, pyarrow.large_string())
    return pyarrow.table(columns)


def value_column(values: Int64s, kind: SampleType) -> Any:
    """64-bit integers, or exact decimals for a type with fractions."""
    import pyarrow

    column = pyarrow.array(values)
    if kind.scale:
        return column.cast(pyarrow.decimal128(38, 0)).view(pyarrow.decimal128(38, kind.scale))
    return column


def as_number(value: int, kind: SampleType) -> int | Decimal:
    return Decimal(f"{value}e-{kind.scale}") if kind.scale else value
