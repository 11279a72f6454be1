import _thread
import os
import pty
import signal
import subprocess
import sys
import threading

import nbclient
import nbformat
import pytest

import kepflow

# It would take hours to reach this precision.
ENDLESS = dict(method="tempering", precision=1e-6)


@pytest.mark.parametrize(
    ("keywords", "kind", "words"),
    [
        (dict(max_chian=3), TypeError, "'max_chian'"),
        (dict(json=True), TypeError, "'json'"),
        (dict(distinct="yes"), TypeError, "`distinct` is true or false"),
        (dict(plans=True), TypeError, "`plans` takes a value"),
        (dict(plans=object()), TypeError, "type object"),
        (dict(max_chain=-1), kepflow.SettingError, "'-1' for `max_chain`"),
        (dict(slack=1, beta=2), kepflow.SettingError, "`slack` cannot be used with `beta`"),
        (dict(method="magic"), kepflow.SettingError, "tempering"),
        (dict(precision=0), kepflow.SettingError, "precision"),
        (dict(objective="expected"), kepflow.InputError, "`failure`"),
        (dict(require="recipient:r4"), kepflow.InputError, "r4"),
        (dict(method="flow", device="none"), kepflow.NoAdapterError, "`device` cannot be none"),
        (dict(csv="nowhere/chances.csv"), FileNotFoundError, "nowhere/chances.csv"),
        (dict(objective=lambda _: "high"), TypeError, "str"),
        (dict(objective=lambda _: float("nan")), kepflow.InputError, "NaN"),
    ],
)
def test_errors_are_typed_and_speak_of_keywords(frame, keywords, kind, words):
    with pytest.raises(kind, match=words):
        kepflow.sample(frame, **keywords)


def test_a_result_that_is_not_final_says_so(pool_file):
    with pytest.warns(kepflow.NotFinalWarning, match="raise `time_limit`"):
        found = kepflow.sample(pool_file, time_limit=0.1, **ENDLESS)
    assert found.outcome == "time-limit" and "Not final" in found._repr_html_()


def test_a_callbacks_exception_comes_back_as_it_was(pool_file):
    mistake, calls = LookupError("mine"), []

    def level(exchange):
        calls.append(exchange)
        raise mistake

    with pytest.raises(LookupError) as caught:
        kepflow.lottery(pool_file, objective=level, out="lottery.json")
    assert caught.value is mistake and caught.traceback[-1].name == "level"
    assert len(calls) == 1 and not os.path.exists("lottery.json")


def test_other_threads_run_and_ctrl_c_ends_only_one_call(pool_file, frame):
    # The timer can fire only if the GIL is free.
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        kepflow.sample(pool_file, time_limit=60, **ENDLESS)
    assert kepflow.sample(frame).outcome == "done"


def test_ctrl_c_does_not_wait_for_a_callback(frame):
    released, returned = threading.Event(), threading.Event()

    def level(_):
        _thread.interrupt_main()
        released.wait(60)
        returned.set()

    with pytest.raises(KeyboardInterrupt):
        kepflow.solve(frame, objective=level)
    assert kepflow.solve(frame).optimum == 2 and not returned.is_set()
    released.set()


def test_progress_shows_in_a_terminal_and_not_in_a_pipe(pool_file, python):
    script = f"import kepflow; kepflow.sample({str(pool_file)!r}, time_limit=1, **{ENDLESS})"
    assert python("-W", "ignore", "-c", script).stderr == ""
    ours, theirs = pty.openpty()
    script = script.replace("time_limit=1", "time_limit=20")
    with subprocess.Popen([sys.executable, "-c", script], stderr=theirs) as child:
        os.close(theirs)
        shown = b""
        while b"estimating the chances" not in shown:
            shown += os.read(ours, 1000)
        child.send_signal(signal.SIGINT)
    os.close(ours)
    assert child.returncode == -signal.SIGINT


def test_a_notebook_shows_the_progress_and_the_result(pool_file):
    cell = f"import kepflow\nkepflow.sample({str(pool_file)!r}, time_limit=1.5, **{ENDLESS})"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    *streams, result = nbclient.NotebookClient(notebook).execute().cells[0].outputs
    assert "estimating the chances" in "".join(stream.text for stream in streams)
    assert "<table" in result.data["text/html"]


def test_jobs_work_with_no_adapter(pool_file, python):
    script = f"""
import kepflow, pytest
assert kepflow.sample({str(pool_file)!r}).outcome == kepflow.lottery({str(pool_file)!r}).outcome == "done"
with pytest.raises(kepflow.NoAdapterError):
    kepflow.devices()
"""
    ended = python("-c", script, WGPU_BACKEND="vulkan", VK_ICD_FILENAMES="none", VK_DRIVER_FILES="none")
    assert ended.returncode == 0, ended.stderr


def test_the_process_ends_cleanly_while_a_job_runs(pool_file, python):
    script = f"""
import kepflow, threading, time
job = lambda: kepflow.sample({str(pool_file)!r}, method="flow", precision=1e-6)
threading.Thread(target=job, daemon=True).start()
time.sleep(0.5)
raise SystemExit(7)
"""
    assert python("-c", script).returncode == 7


def test_a_forked_process_opens_its_own_device(pool_file, python):
    script = f"""
import kepflow, multiprocessing
def job(seed):
    return kepflow.sample({str(pool_file)!r}, method="flow", precision=0.05, seed=seed).log_z
ours = job(0)
with multiprocessing.get_context("fork").Pool(1) as workers:
    assert workers.map_async(job, [0]).get(60) == [ours]
"""
    ended = python("-c", script)
    assert ended.returncode == 0, ended.stderr


def test_a_lost_device_is_an_exception_and_keeps_the_exit_code(examples, python):
    """Mesa gives up a device when a wait takes longer than MESA_VK_MAX_TIMEOUT milliseconds."""
    script = f"""
import kepflow
try:
    kepflow.sample({str(examples / "pools/uk250.json")!r}, device="llvmpipe")
except kepflow.DeviceError as error:
    print(error)
    raise SystemExit(7)
"""
    ended = python("-c", script, MESA_VK_MAX_TIMEOUT="1", WGPU_BACKEND="vulkan", MESA_SHADER_CACHE_DISABLE="true")
    assert (ended.returncode, ended.stderr) == (7, "") and "the device was lost" in ended.stdout


def test_the_command_has_its_exit_codes_and_does_not_load_pandas(python):
    ended = python("-X", "importtime", "-m", "kepflow", "solve", "missing.json")
    assert ended.returncode == 1 and "kepflow: missing.json" in ended.stderr
    assert "pandas" not in ended.stderr and "numpy" not in ended.stderr
    assert python("-m", "kepflow", "solve").returncode == 2
