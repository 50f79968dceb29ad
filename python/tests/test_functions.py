"""SQL functions written in Python."""

import pyarrow
import pyarrow.compute
import pytest

import wholestage


@pytest.mark.parametrize(
    "double",
    [
        lambda x: pyarrow.compute.add(x, x),
        lambda x: pyarrow.chunked_array([pyarrow.compute.add(x, x)]),
        lambda x: x.to_numpy() * 2.0,
        lambda x: x.to_pandas() * 2,
        lambda x: [2 * value for value in x.to_pylist()],
    ],
)
def test_a_function_may_return_any_kind_of_column(context, double):
    context.register_function("twice", double, ["bigint"], "bigint")
    assert context.sql("SELECT sum(twice(id)) FROM range(100)").collect() == [(9900,)]


def test_a_function_is_called_on_whole_batches(context):
    sizes = []
    context.register_function("same", lambda x: sizes.append(len(x)) or x, ["bigint"], "bigint")
    context.set("wholestage.codegen.minRows", 0)
    assert context.sql("SELECT max(same(id)) FROM range(20000)").collect() == [(19999,)]
    assert sum(sizes) == 20000 and len(sizes) < 100


def test_a_function_sees_nulls_and_constants(context):
    def pair(keys, values):
        return [[entry] for entry in zip(keys.to_pylist(), values.to_pylist(), strict=True)]

    context.register_function("pair", pair, ["string", "bigint"], "map<string, bigint>")
    frame = context.sql("SELECT pair('k', v) FROM VALUES (1), (NULL) AS t(v)")
    assert frame.collect() == [([("k", 1)],), ([("k", None)],)]


def test_a_function_may_run_a_query(context):
    def plus_six(x):
        [(six,)] = context.sql("SELECT sum(id) FROM range(4)").collect()
        return pyarrow.compute.add(x, six)

    context.register_function("plus_six", plus_six, ["bigint"], "bigint")
    assert context.sql("SELECT plus_six(id) FROM range(2)").collect() == [(6,), (7,)]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: 1 / 0, "ZeroDivisionError"),
        (lambda x: [1], "must return 3 value"),
        (lambda x: [], "no values"),
        (lambda x: [1.5] * len(x), "truncated"),
        (lambda x: None, "TypeError"),
    ],
)
def test_a_faulty_function_fails_only_its_query(context, function, reason):
    context.register_function("f", function, ["bigint"], "bigint")
    with pytest.raises(wholestage.Error, match=reason) as caught:
        context.sql("SELECT f(id) FROM range(3)").collect()
    assert caught.value.error_class == "FAILED_EXECUTE_UDF"
    assert context.sql("SELECT 1").collect() == [(1,)]


def test_types_are_checked_before_anything_runs(context):
    with pytest.raises(wholestage.Error, match="UNSUPPORTED_DATATYPE"):
        context.register_function("f", abs, ["number"], "int")
    context.register_function("f", abs, ["int"], "int")
    with pytest.raises(wholestage.Error, match="DATATYPE_MISMATCH"):
        context.sql("SELECT f(1.5)")
