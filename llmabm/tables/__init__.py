"""Reading users' tables (CSV and TSV, Excel, Stata, SPSS, Parquet and JSON Lines), and writing tables for them."""

from llmabm.tables.cells import MISSING, column_name, dates, identifier, numbers, row_error
from llmabm.tables.reading import from_frame, read_table
from llmabm.tables.records import read_records
from llmabm.tables.text import read_text
from llmabm.tables.writing import labels_for, write_table

__all__ = [
    "MISSING",
    "column_name",
    "dates",
    "from_frame",
    "identifier",
    "labels_for",
    "numbers",
    "read_records",
    "read_table",
    "read_text",
    "row_error",
    "write_table",
]
