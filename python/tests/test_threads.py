"""The GIL, and Ctrl-C."""

import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

ENDLESS = "SELECT max(hash(id)) FROM range(1000000000000000) WHERE id > started(0)"


def test_threads_share_a_context(context):
    def count(rows):
        return context.sql("SELECT count(*) FROM range(100) WHERE id < ?", [rows]).collect()[0][0]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(count, range(20))) == list(range(20))


@pytest.fixture
def ctrl_c(context):
    """Presses Ctrl-C once a query calls `started`, from a thread that needs the GIL to do so."""
    begun = Event()
    context.register_function("started", lambda x: begun.set() or x, ["int"], "int")
    # A process that is started in the background ignores the signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(lambda: begun.wait(60) and signal.raise_signal(signal.SIGINT))
        yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("statement", [ENDLESS, f"CACHE TABLE t AS {ENDLESS}"])
def test_ctrl_c_cancels_and_leaves_the_context_usable(context, ctrl_c, statement):
    with pytest.raises(KeyboardInterrupt):
        context.sql(statement).collect()
    assert context.table_names() == []
    assert context.sql("SELECT count(*) FROM range(5)").collect() == [(5,)]


def test_ctrl_c_never_leaves_another_thread_with_part_of_a_result(context, ctrl_c):
    begun = Event()
    context.register_function("other", lambda x: begun.set() or x, ["int"], "int")
    with ThreadPoolExecutor(1) as thread:
        other = thread.submit(context.sql(ENDLESS.replace("started", "other")).collect)
        assert begun.wait(60)
        with pytest.raises(KeyboardInterrupt):
            context.sql(ENDLESS).collect()
        assert context.sql("SELECT 1").collect() == [(1,)]
        assert other.exception().error_class == "OPERATION_CANCELED"
