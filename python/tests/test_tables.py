"""Rows in and out."""

import gc
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest

import wholestage

COLUMNS = {"k": ["a", None, "a"], "v": [1, 2, 3]}
ROWS = [("a", 1), (None, 2), ("a", 3)]


@pytest.mark.parametrize(
    "make",
    [
        pyarrow.table,
        pyarrow.record_batch,
        lambda columns: pyarrow.table(columns).to_reader(max_chunksize=1),
        pandas.DataFrame,
        lambda columns: pandas.DataFrame(columns).astype({"k": "category"}),
        polars.DataFrame,
        lambda columns: polars.DataFrame(columns).cast({"k": polars.Categorical}),
    ],
)
def test_a_table_outlives_its_source(context, make):
    context.register("t", make(COLUMNS))
    gc.collect()
    assert context.sql("SELECT * FROM t").collect() == ROWS


@pytest.mark.parametrize("make", [pyarrow.table, pandas.DataFrame, polars.DataFrame])
def test_a_column_of_only_nulls(context, make):
    context.register("t", make({"n": [None, None]}))
    assert context.sql("SELECT count(*), count(n) FROM t").collect() == [(2, 0)]


def test_types_survive_a_round_trip(context):
    table = pyarrow.table(
        {
            "boolean": [True, None],
            "double": [0.5, None],
            "decimal": [Decimal("-1.25"), None],
            "binary": [b"\x00\xff", None],
            "date": [date(2024, 2, 29), None],
            "local": [datetime(2024, 2, 29, 1, 2, 3, 4), None],
            "instant": [datetime(2024, 2, 29, tzinfo=timezone.utc), None],
            "duration": [timedelta(days=-1, microseconds=1), None],
            "array": [[1, None], None],
            "struct": [{"a": "é"}, None],
        }
    )
    context.register("t", table)
    assert context.sql("SELECT * FROM t").to_arrow().to_pylist() == table.to_pylist()


def test_a_slice_is_only_its_own_rows(context):
    context.register("t", pyarrow.table(COLUMNS).slice(1))
    assert context.sql("SELECT * FROM t").collect() == ROWS[1:]


def test_every_form_of_a_result(context):
    context.register("t", pyarrow.table(COLUMNS))
    frame = context.sql("SELECT * FROM t")
    assert frame.columns == ["k", "v"]
    assert frame.to_arrow().to_pydict() == pyarrow.table(frame).to_pydict() == COLUMNS
    assert frame.to_polars().rows() == polars.DataFrame(frame).rows() == ROWS
    pandas.testing.assert_frame_equal(frame.to_pandas(), pandas.DataFrame(COLUMNS))


def test_no_rows_still_have_columns(context):
    context.register("t", pyarrow.table(COLUMNS).schema.empty_table())
    frame = context.sql("SELECT * FROM t")
    assert frame.to_arrow().shape == frame.to_polars().shape == frame.to_pandas().shape == (0, 2)


def test_a_result_can_be_a_table(context):
    context.register("t", context.sql("SELECT id FROM range(4)"))
    assert context.sql("SELECT sum(id) FROM t").collect() == [(6,)]


def test_a_file(context, tmp_path):
    pyarrow.parquet.write_table(pyarrow.table(COLUMNS), tmp_path / "t.parquet")
    context.register_file("t", tmp_path / "t.parquet")
    assert context.sql("SELECT * FROM t").collect() == ROWS


def test_a_child_has_its_own_tables_and_settings(context):
    child = context.child()
    child.register_tpch(0.001)
    child.set("spark.sql.codegen.wholeStage", False)
    assert child.sql("SELECT count(*) FROM nation").collect() == [(25,)]
    assert child.get("spark.sql.codegen.wholeStage") == "false"
    assert context.table_names() == []
    assert context.get("spark.sql.codegen.wholeStage") == "true"


def test_what_is_no_table_is_refused(context):
    with pytest.raises(TypeError, match="__arrow_c_stream__"):
        context.register("t", COLUMNS)
    with pytest.raises(ValueError, match="non-struct"):
        context.register("t", pyarrow.chunked_array([[1]]))


def test_a_stream_that_fails_makes_no_table(context):
    batch = pyarrow.record_batch(COLUMNS)

    def batches():
        yield batch
        raise OSError("the disk is gone")

    with pytest.raises(wholestage.Error, match="the disk is gone"):
        context.register("t", pyarrow.RecordBatchReader.from_batches(batch.schema, batches()))
    assert context.table_names() == []
