"""Reading users' tables (CSV and TSV, Excel, Stata, SPSS, Parquet and JSON Lines), and writing tables for them.

The suffix says what a file is: ``.xlsx``, ``.xlsm``, ``.xlsb``, ``.xls`` or ``.ods``; ``.dta``, ``.sav`` or ``.zsav``;
``.parquet``; ``.jsonl``, ``.ndjson`` or ``.json``. Any other is text, with commas, semicolons, tabs or bars. Of the
workbooks, only ``.xlsx`` is tested. The sheet, list or oTree app that has the needed columns is used, and two such are
refused.

- Headers match in any case, with spaces and hyphens as underscores. Up to 19 title rows, blank rows and repeats of the
  header are passed over, and so are the further header rows of Qualtrics and SurveyMonkey.
- Numbers may have a decimal comma, but no thousands separators. Blank, ".", "NA", "N/A", "NaN", "null", "#N/A" and
  "#NULL!" are missing, as are values that Stata or SPSS declares so.
- Dates may have the year first or a month's name. "01/02/2021" is read only if another cell shows which part is the
  day.
- UTF-8, UTF-16 and UTF-32 are read exactly. Any other encoding is guessed, with a warning. Windows-1250 is never
  guessed, since Western text is often taken for it.
- A file may have 1 GB, a workbook may unpack to 4 GB, and a Stata, SPSS or Parquet file may have 200 million cells in
  the columns that are read.

Files that are written as ``.sav`` or ``.dta`` have value labels, and names that those programs accept. They have been
opened in R, but not in SPSS or Stata themselves.
"""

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
