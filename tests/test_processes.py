"""Lesson 20's processes: kept off the network, and never left behind."""

import os
import signal
import subprocess
import sys
import time

import pytest

from course_utils import processes

needs_namespaces = pytest.mark.skipif(
    not processes.can_make_private_network(), reason="no private network can be made here"
)

# Interfaces that are switched on, and which network this is. Some kernels add idle tunnels.
DESCRIBE_NETWORK = """
import fcntl, os, socket, struct
def is_up(name):
    reply = fcntl.ioctl(socket.socket(), 0x8913, struct.pack("16s24x", name.encode()))
    return struct.unpack("16sH22x", reply)[1] & 1
print(*[name for _, name in socket.if_nameindex() if is_up(name)])
print(os.readlink("/proc/self/ns/net"))
"""
WAIT_OR_FAIL = "import os, time; os._exit(9) if os.environ.get('FAIL') else time.sleep(60)"


def python(source):
    return [sys.executable, "-S", "-c", source]


@pytest.fixture
def children(monkeypatch):
    """Every process that the test starts. All must have ended, and been waited for."""
    started = []

    class Recorded(subprocess.Popen):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    yield started
    left = [child for child in started if child.returncode is None]
    for child in left:
        child.kill()
    assert not left


@pytest.fixture(params=["no unshare", "unshare refuses", "no nsenter", "nsenter refuses"])
def no_private_network(request, monkeypatch, tmp_path):
    tools = {
        "no unshare": {},
        "unshare refuses": {"unshare": "echo 'Operation not permitted' >&2; exit 1"},
        "no nsenter": {"unshare": "echo ready; read line"},
        "nsenter refuses": {"unshare": "echo ready; read line", "nsenter": "exit 1"},
    }
    for name, script in tools[request.param].items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def interruptible():
    """A test run that was started in the background inherits an order to ignore interrupts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_each_process_has_its_own_variables_and_log(children):
    job = processes.Job()
    source = "import os, sys; print(os.environ['WHO'], flush=True); print('oh', file=sys.stderr)"
    job.run(python(source), [{"WHO": "a"}, {"WHO": "b"}], seconds=30, allow_open_ports=True)
    assert (job.exit_codes, job.logs) == ([0, 0], ["a\noh\n", "b\noh\n"])


def test_the_folder_starts_empty_and_goes_with_the_job():
    job = processes.Job()
    folder = job.folder
    assert not list(folder.iterdir())
    del job
    assert not folder.exists()


@needs_namespaces
@pytest.mark.parametrize("allowed", [False, True])
def test_the_processes_share_a_network_with_only_loopback(children, allowed):
    job = processes.Job()
    job.run(python(DESCRIBE_NETWORK), [{}, {}], seconds=30, allow_open_ports=allowed)
    interfaces, network = job.logs[0].splitlines()
    assert interfaces == "lo"
    assert network != os.readlink("/proc/self/ns/net")
    assert job.logs[1] == job.logs[0]


def test_with_no_private_network_nothing_starts_unless_allowed(no_private_network, children):
    job, command = processes.Job(), python("open('ran', 'w').close()")
    assert not processes.can_make_private_network()
    with pytest.raises(RuntimeError, match="No private network"):
        job.run(command, [{}], seconds=30)
    assert not any(command[-1] in child.args for child in children)
    assert not list(job.folder.iterdir())

    job.run(command, [{}], seconds=30, allow_open_ports=True)
    assert (job.folder / "ran").exists()


def test_one_failure_ends_the_others(children):
    job = processes.Job()
    job.run(python(WAIT_OR_FAIL), [{}, {"FAIL": "1"}], seconds=30, allow_open_ports=True)
    assert job.exit_codes[0] != 0 and job.exit_codes[1] == 9


def test_an_error_in_starting_one_ends_the_others(children):
    with pytest.raises(ValueError, match="null"):
        environments = [{}, {"BAD": "\0"}]
        processes.Job().run(python(WAIT_OR_FAIL), environments, seconds=30, allow_open_ports=True)
    assert sum(WAIT_OR_FAIL in child.args for child in children) == 1


def test_the_stop_button_ends_them_all(children, monkeypatch):
    sleep = time.sleep

    def stop_once_started(seconds):
        if any(WAIT_OR_FAIL in child.args for child in children):
            raise KeyboardInterrupt
        sleep(seconds)

    monkeypatch.setattr(time, "sleep", stop_once_started)
    with pytest.raises(KeyboardInterrupt):
        processes.Job().run(python(WAIT_OR_FAIL), [{}, {}], seconds=30, allow_open_ports=True)


def test_the_time_limit_ends_them_all(children):
    job = processes.Job()
    with pytest.raises(TimeoutError, match=r"after 0\.2 s"):
        job.run(python(WAIT_OR_FAIL), [{}, {}], seconds=0.2, allow_open_ports=True)
    assert len(job.exit_codes) == 2 and all(job.exit_codes)


def test_a_block_that_overruns_is_told_from_one_that_is_stopped(interruptible):
    with pytest.raises(TimeoutError), processes.time_limit(0.05):
        for _ in range(1000):
            time.sleep(0.01)
    with pytest.raises(KeyboardInterrupt), processes.time_limit(30):
        raise KeyboardInterrupt


def test_a_block_that_ends_in_time_is_not_interrupted_later(interruptible):
    with processes.time_limit(0.3):
        pass
    time.sleep(0.4)


def test_errors_go_to_the_file_only_inside_the_block(tmp_path, capfd):
    with pytest.raises(KeyboardInterrupt), processes.errors_to(tmp_path / "log"):
        os.write(2, b"inside")
        raise KeyboardInterrupt
    os.write(2, b"outside")
    assert (tmp_path / "log").read_bytes() == b"inside"
    assert capfd.readouterr().err == "outside"


def test_importing_it_does_not_import_tensorflow():
    source = "import sys, course_utils.processes; sys.exit('tensorflow' in sys.modules)"
    subprocess.run([sys.executable, "-c", source], check=True)
