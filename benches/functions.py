"""Time each family of functions beside DuckDB's counterparts, over a table in memory."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import compare

# Values are scattered and nearly all distinct, so that no function can be computed per entry.
TABLE = """
SELECT i, (i * 31 % 1000003)::INT j, i / 97.3::DOUBLE x, (i % 9999991 / 100)::DECIMAL(15, 2) m,
       'item-' || i % 10000019 || '-x' s, (i % 100000007)::VARCHAR n,
       make_timestamp((1500000000 + i % 300000000) * 1000000) ts, ts::VARCHAR tt,
       [j, j % 100, j % 7, 5] a, '{"id":' || n || ',"tag":"t' || j || '"}' js
FROM (SELECT range * 2654435761 % 2147483647 i FROM range(?))
"""

# Each is an aggregate in Spark SQL and, after a `|` where it differs, in DuckDB's.
FAMILIES = {
    "arithmetic": [
        "sum(i * 3 + i % 1000 - j)",
        "sum(m * m + m)",
        "sum(m / (m + 1))",
    ],
    "math": [
        "sum(round(m, 1))",
        "sum(round(x, 2))",
        "sum(floor(x))",
        "sum(sqrt(x) + ln(x + 1))",
        "sum(power(x, 0.3))",
    ],
    "conditional and bitwise": [
        "sum(greatest(i, j))",
        "sum((j << 3) & i)",
        "sum(CASE WHEN i % 3 = 0 THEN x WHEN j % 2 = 0 THEN 1 ELSE 2 * x END)",
    ],
    "casts": [
        "max(length(CAST(i AS STRING)))",
        "max(length(CAST(x AS STRING)))",
        "max(length(CAST(ts AS STRING)))",
        "sum(CAST(n AS INT))",
        "sum(CAST(n AS DOUBLE))",
        "sum(CAST(n AS DECIMAL(18, 2)))",
        "max(CAST(tt AS TIMESTAMP))",
        "sum(CAST(x AS DECIMAL(18, 2)))",
    ],
    "strings": [
        "sum(length(s))",
        "max(substring(s, 4, 5))",
        "max(upper(s))",
        "max(concat(s, n))",
        "max(trim(s))",
        "max(replace(s, '12', 'x'))",
        "max(lpad(n, 12, '0'))",
        "sum(instr(s, '77'))",
        "max(split_part(s, '-', 2))",
        "count_if(s LIKE '%1_3%')",
    ],
    "regular expressions": [
        "count_if(s RLIKE '[0-4]{3}-') | count_if(regexp_matches(s, '[0-4]{3}-'))",
        "max(regexp_extract(s, '-([0-9]+)-', 1))",
        "max(regexp_replace(s, '[0-3]+', 'x')) | max(regexp_replace(s, '[0-3]+', 'x', 'g'))",
    ],
    "dates and times": [
        "sum(year(ts) + month(ts))",
        "sum(hour(ts))",
        "max(date_trunc('month', ts))",
        "max(ts + INTERVAL 1 MONTH)",
        "max(date_format(ts, 'yyyy/MM/dd HH')) | max(strftime(ts, '%Y/%m/%d %H'))",
        "max(to_timestamp(tt, 'yyyy-MM-dd HH:mm:ss')) | max(strptime(tt, '%Y-%m-%d %H:%M:%S'))",
    ],
    "hashes and encodings": [
        "max(xxhash64(i, s)) | max(hash(i, s))",
        "max(md5(s))",
        "max(sha2(s, 256)) | max(sha256(s))",
        "max(base64(s)) | max(base64(encode(s)))",
        "max(url_encode(s))",
    ],
    "arrays and lambdas": [
        "sum(element_at(a, 2)) | sum(a[2])",
        "count_if(array_contains(a, 3))",
        "sum(array_min(a)) | sum(list_min(a))",
        "sum(size(array_distinct(a))) | sum(len(list_distinct(a)))",
        "sum(size(filter(a, v -> v > 50))) | sum(len(list_filter(a, lambda v: v > 50)))",
    ],
    "JSON": [
        "max(get_json_object(js, '$.tag')) | max(json_extract_string(js, '$.tag'))",
        """sum(from_json(js, 'id BIGINT').id) | sum(from_json(js, '{"id":"BIGINT"}').id)""",
    ],
    "aggregates": [
        "stddev_samp(x)",
        "corr(x, j)",
        "median(x)",
        "max_by(j, x)",
        "mode(j % 1000)",
        "approx_count_distinct(i)",
    ],
}


def seconds(execute: compare.Execute, aggregate: str) -> float:
    """The quicker of two runs."""
    times = []
    for _ in range(2):
        started = time.perf_counter()
        execute(f"SELECT {aggregate} FROM t")
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    import duckdb

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        data = compare.Data({"t": Path(scratch) / "t.parquet"}, "memory", Path(scratch))
        duckdb.sql(TABLE, params=[parser.parse_args().rows]).to_parquet(str(data.tables["t"]))
        ours, theirs = compare.wholestage(data), compare.duckdb(data)
        for family, aggregates in FAMILIES.items():
            speedups = []
            for dialects in (aggregate.split(" | ") for aggregate in aggregates):
                own, peer = seconds(ours, dialects[0]), seconds(theirs, dialects[-1])
                speedups.append(peer / own)
                print(f"  {own * 1000:8.1f} ms {peer / own:6.2f}x  {dialects[0]}", flush=True)
            print(f"{family}: {geometric_mean(speedups):.2f}x")


if __name__ == "__main__":
    main()
