import multiprocessing
import signal
import subprocess
import sys
import threading

import pytest

import masthead

ENDLESS = {"days": 3_000, "visits_a_day": 100_000}


class Enough(Exception):
    pass


def test_other_threads_run_during_a_call_and_progress_can_stop_it(tmp_path):
    started, ran, told = threading.Event(), threading.Event(), []
    threading.Thread(target=lambda: started.wait() and ran.set()).start()

    def progress(stage, done, total):
        told.append((stage, done, total))
        if ran.is_set() and len(told) > 1:
            raise Enough
        started.set()

    with pytest.raises(Enough):
        masthead.simulate("auto", progress=progress, **ENDLESS)
    assert told[0][0] == "Simulating" and told[0][1] < told[-1][1] < told[-1][2] == 900_000_000


def test_ctrl_c_stops_a_call_and_leaves_no_output(tmp_path):
    script = f"""
import sys; sys.path[:0] = {sys.path!r}
import masthead
masthead.simulate("auto", out="log.csv", progress=lambda *_: print(flush=True), **{ENDLESS!r})
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, text=True, **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
    assert not (tmp_path / "log.csv").exists()


def small(seed):
    return masthead.simulate("emp", days=1, visits_a_day=500, seed=seed)["clicks"].to_pylist()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_calls_work_in_a_forked_process():
    expected = small(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(small, [1]).get(60) == expected
