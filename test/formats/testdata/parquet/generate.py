"""Writes the Parquet fixtures beside this file. Needs pyarrow, polars and the duckdb program.

    python generate.py [duckdb] [polars] [pyarrow]
"""
import datetime as dt
import os
import subprocess
import sys
from decimal import Decimal

DUCKDB_QUERY = r"""
SELECT * FROM (VALUES
  (1, '007', '2024-03-01', 12.50::DECIMAL(10,2), -0.000000000000000000001::DECIMAL(38,21), 0.1::FLOAT, 2.0::DOUBLE, true,
   DATE '0001-01-01', TIMESTAMP '9999-12-31 23:59:59.999999', TIMESTAMPTZ '2024-03-01 10:00:00+01', TIME '10:20:30.5',
   '00112233-4455-6677-8899-aabbccddeeff'::UUID, '\x00\xFF'::BLOB, 18446744073709551615::UBIGINT, INTERVAL '1 month 2 days 3 seconds',
   '{"a": [1]}'::JSON, [1, NULL, 3], {'name': 'Ann', 'geo': {'lat': 1.5}}, MAP {1: 'a'}, [[{'x': ['p', 'q']}], [], NULL]),
  (2, E'a\tb\\N\n', '2024-03-02', -0.05, 12345678901234567.5, 'NaN', 0.30000000000000004, false,
   DATE '1969-12-31', TIMESTAMP '1969-12-31 23:59:59.5', NULL, NULL, NULL, NULL, 1, NULL, NULL, [], {'name': NULL, 'geo': NULL}, MAP {}, []),
  (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
) t(id, code, day_text, price, wide, single, ratio, flag, day, naive, instant, clock, uuid, bytes, unsigned, span, document, list, buyer, map, deep)
"""


def make_rows() -> dict[str, list[object]]:
    return {
        "id": [1, 2, 3],
        "name": ["Zoë", "", None],
        "price": [Decimal("1.10"), Decimal("-20.00"), None],
        "day": [dt.date(2024, 3, 1), None, dt.date(9999, 12, 31)],
        "at": [dt.datetime(2024, 3, 1, 10, 0, 0, 123000), None, dt.datetime(1960, 1, 1)],
        "items": [[{"sku": "a", "n": 1}, {"sku": "b", "n": None}], [], None],
    }


def write_duckdb() -> None:
    subprocess.run(["duckdb", "-c", f"COPY ({DUCKDB_QUERY}) TO 'duckdb.parquet'"], check=True)


def write_polars() -> None:
    import polars as pl

    pl.DataFrame(make_rows()).write_parquet("polars.parquet")


def write_pyarrow() -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table(make_rows())
    codecs = {"id": "none", "name": "gzip", "price": "brotli", "day": "lz4", "at": "zstd"}
    pq.write_table(table, "pyarrow.parquet", compression=codecs, row_group_size=2, store_schema=False)
    encodings = {"id": "DELTA_BINARY_PACKED", "name": "DELTA_BYTE_ARRAY", "day": "BYTE_STREAM_SPLIT"}
    pq.write_table(table, "pyarrow_v2.parquet", data_page_version="2.0", use_dictionary=False, column_encoding=encodings,
                   use_deprecated_int96_timestamps=True, use_compliant_nested_type=False, write_page_checksum=True, store_schema=False)


if __name__ == "__main__":
    os.chdir(os.path.dirname(os.path.abspath(__file__)))
    writers = {"duckdb": write_duckdb, "polars": write_polars, "pyarrow": write_pyarrow}
    for name in sys.argv[1:] or writers:
        writers[name]()
