"""Time wholestage beside DuckDB, Hyper and Polars, on a folder of queries and a folder of tables.

Each engine runs in a process of its own, on all cores. A query's first run pays for planning and
compiling; its hot time is the median of the runs after that. Loading is timed apart.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

BINARY = Path(__file__).parent.parent / "target" / "release" / "wholestage"
RUST_HOST = BINARY.parent / "examples" / "count_rows"
OURS = ("wholestage", "interpreted", "rust", "python")

# Runs a query to its end, and gives the number of rows.
Execute = Callable[[str], int]


@dataclass(frozen=True)
class Data:
    tables: dict[str, Path]
    source: str
    scratch: Path

    def arrow(self) -> dict[str, Any]:
        import pyarrow.parquet

        return {name: pyarrow.parquet.read_table(path) for name, path in self.tables.items()}


@dataclass(frozen=True)
class Timing:
    first: float
    hot: float
    rows: int


def wholestage(data: Data, *options: str) -> Execute:
    tables = dict(data.tables)
    if data.source == "arrow":
        import pyarrow.feather

        for name, table in data.arrow().items():
            tables[name] = data.scratch / f"{name}.arrow"
            pyarrow.feather.write_feather(table, tables[name], compression="uncompressed")
    command = [str(BINARY), "--format=json", "--keep-going", *options]
    command += [f"--conf=spark.sql.warehouse.dir={data.scratch / 'warehouse'}"]
    command += [f"--table={name}={path}" for name, path in tables.items()]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def execute(sql: str) -> int:
        assert process.stdin and process.stdout
        process.stdin.write(f"{sql}\n;\n".encode())
        process.stdin.flush()
        reply = json.loads(process.stdout.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"]["message"])
        return len(reply["rows"])

    for name in tables:
        execute(f"CACHE TABLE {name}" if data.source == "memory" else f"DESCRIBE {name}")
    return execute


def interpreted(data: Data) -> Execute:
    return wholestage(data, "--conf=spark.sql.codegen.wholeStage=false")


def rust(data: Data) -> Execute:
    """Through the Rust library, in a host that `cargo build --release --examples` makes."""
    command = [str(RUST_HOST), *(f"{name}={path}" for name, path in data.tables.items())]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def execute(sql: str) -> int:
        assert process.stdin and process.stdout
        print(json.dumps(sql), file=process.stdin, flush=True)
        return int(process.stdout.readline())

    for name in data.tables if data.source == "memory" else ():
        execute(f"CACHE TABLE {name}")
    return execute


def python(data: Data) -> Execute:
    """Through the Python package. Beside the command line, it shows what that costs."""
    from wholestage import Context

    context = Context()
    in_place = data.arrow() if data.source == "arrow" else {}
    for name, path in data.tables.items():
        if in_place:
            context.register(name, in_place[name])
        else:
            context.register_file(name, path)
        if data.source == "memory":
            context.sql(f"CACHE TABLE {name}")
    return lambda sql: len(context.sql(sql).to_arrow())


def duckdb(data: Data) -> Execute:
    import duckdb

    connection = duckdb.connect()
    if data.source == "arrow":
        for name, table in data.arrow().items():
            connection.register(name, table)
    else:
        for name, path in data.tables.items():
            relation = connection.read_parquet(str(path))
            (relation.create if data.source == "memory" else relation.create_view)(name)
        connection.execute("CHECKPOINT")
    return lambda sql: len(connection.sql(sql.replace("`", '"')).to_arrow_table())


def polars(data: Data) -> Execute:
    import polars

    frames: dict[str, Any]
    if data.source == "parquet":
        frames = {name: polars.scan_parquet(path) for name, path in data.tables.items()}
    else:
        frames = {name: polars.from_arrow(table) for name, table in data.arrow().items()}
    context = polars.SQLContext(frames)
    return lambda sql: len(context.execute(sql.replace("`", '"'), eager=True))


def hyper(data: Data) -> Execute:
    import tableauhyperapi as api

    telemetry = api.Telemetry.DO_NOT_SEND_USAGE_DATA_TO_TABLEAU
    server = api.HyperProcess(telemetry, parameters={"log_config": ""})
    database = data.scratch / "tables.hyper"
    connection = api.Connection(server.endpoint, database, api.CreateMode.CREATE)
    for name, path in data.tables.items():
        file = api.escape_string_literal(str(path))
        if data.source == "parquet":
            connection.execute_command(f"CREATE TEMP EXTERNAL TABLE {name} FOR {file}")
        else:
            connection.execute_command(f"CREATE TABLE {name} AS SELECT * FROM external({file})")

    def execute(sql: str) -> int:
        assert server.is_open
        return int(connection.execute_command(sql.replace("`", '"')))

    return execute


ENGINES: dict[str, Callable[[Data], Execute]] = {
    engine.__name__: engine
    for engine in (wholestage, interpreted, rust, python, duckdb, hyper, polars)
}


def measure(
    engine: str, data: Data, queries: dict[str, str], runs: int, setup: Iterable[str] = ()
) -> tuple[float, dict[str, Timing]]:
    """The seconds that loading took, and the milliseconds of each query that the engine runs."""
    started = time.perf_counter()
    execute = ENGINES[engine](data)
    load, timings = time.perf_counter() - started, {}
    for sql in setup:
        execute(sql)
    for name, sql in queries.items():
        times = []
        try:
            for _ in range(1 + runs):
                started = time.perf_counter()
                rows = execute(sql)
                times.append((time.perf_counter() - started) * 1000)
        except Exception as error:
            print(f"{engine} fails on {name}: {str(error).splitlines()[0]}")
        else:
            timings[name] = Timing(times[0], median(times[1:] or times), rows)
    return load, timings


def report(loads: dict[str, float], timings: dict[str, dict[str, Timing]]) -> None:
    def line(label: str, cells: dict[str, float], note: str = "") -> None:
        print(f"{label:16}" + "".join(f"{cell:13.2f}" for cell in cells.values()) + note)

    common = sorted(set.intersection(*(set(queries) for queries in timings.values())))
    print(f"{'hot, ms':16}" + "".join(f"{engine:>13}" for engine in timings))
    for name in common:
        agree = len({queries[name].rows for queries in timings.values()}) == 1
        hot = {engine: queries[name].hot for engine, queries in timings.items()}
        line(name, hot, "" if agree else "  (row counts differ)")
    for run in ("hot", "first"):
        means = {
            engine: geometric_mean(getattr(queries[name], run) for name in common)
            for engine, queries in timings.items()
        }
        peers = [mean for engine, mean in means.items() if engine not in OURS]
        compared = peers and OURS[0] in means
        line(f"geomean {run}", means, f"  {min(peers) / means[OURS[0]]:.2f}x" if compared else "")
        if {"wholestage", "python"} <= means.keys():
            print(f"{'':16}Python takes {means['python'] / means['wholestage']:.1%} of the time")
    line("load, s", loads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=Path, help="a folder of .sql files, one query in each")
    parser.add_argument("tables", type=Path, help="a folder of .parquet files, one table in each")
    parser.add_argument("--source", choices=["memory", "parquet", "arrow"], default="memory")
    default = ["wholestage", "duckdb", "hyper", "polars"]
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=default)
    parser.add_argument("--runs", type=int, default=3, help="after the first")
    options = parser.parse_args()

    files = sorted(options.queries.glob("*.sql"))
    queries = {path.stem: path.read_text().strip().removesuffix(";") for path in files}
    tables = {path.stem: path.resolve() for path in options.tables.glob("*.parquet")}
    loads, timings = {}, {}
    for engine in options.engines:
        with (
            tempfile.TemporaryDirectory() as scratch,
            ProcessPoolExecutor(1, get_context("spawn")) as process,
        ):
            data = Data(tables, options.source, Path(scratch))
            measured = process.submit(measure, engine, data, queries, options.runs)
            loads[engine], timings[engine] = measured.result()
    report(loads, timings)


if __name__ == "__main__":
    main()
