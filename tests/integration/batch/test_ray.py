"""The Ray executor, on one private cluster that listens on loopback only."""

import ipaddress
import signal

import psutil
import pytest

from redraft.errors import InputError
from redraft.interfaces.batch.api import dry_run, run_batch
from redraft.interfaces.batch.options import BatchOptions
from redraft.interfaces.batch.ray_executor import _connect_ray, allocate_resources
from tests.support.fake_batches import (
    create_batch_settings,
    create_faulty_settings,
    disable_fault,
    read_call_log,
    read_result_images,
    write_seeded_rows,
)
from tests.support.paths import REPOSITORY_ROOT


@pytest.fixture
def ray_cluster(tmp_path, monkeypatch):
    """A cluster started as `--engine ray` starts it. Batches in the test use it."""
    monkeypatch.setenv("HOME", str(tmp_path))  # Ray writes its token there.
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY_ROOT))
    with _connect_ray(BatchOptions(engine="ray", workers=2)) as ray:
        yield ray


@pytest.mark.parametrize(
    ("nodes", "requested_count", "use_gpus", "expected"),
    [
        ([{"CPU": 2}], None, True, (1, 2, 0)),
        ([{"CPU": 2}], 2, True, (2, 1, 0)),
        ([{"CPU": 16}, {"CPU": 6}], None, True, (5, 4, 0)),
        ([{"CPU": 4}, {"CPU": 32, "GPU": 4}], None, True, (4, 8, 1)),
        ([{"CPU": 8, "GPU": 1}], None, False, (2, 4, 0)),
    ],
)
def test_allocate_resources_gives_each_worker_a_gpu_or_a_group_of_cores(
    nodes, requested_count, use_gpus, expected
):
    assert allocate_resources(nodes, requested_count, use_gpus) == expected


def test_allocate_resources_raises_when_workers_exceed_the_capacity():
    with pytest.raises(InputError, match=r"workers=3.*capacity for 2"):
        allocate_resources([{"CPU": 16, "GPU": 2}], 3, use_gpus=True)


def get_child_hosts_and_commands():
    hosts, commands = set(), []
    for process in psutil.Process().children(recursive=True):
        try:
            commands.append(" ".join(process.cmdline()))
            addresses = [
                address
                for connection in process.net_connections()
                for address in (connection.laddr, connection.raddr)
            ]
        except psutil.NoSuchProcess:
            continue
        hosts |= {
            ipaddress.ip_address(address.ip.removeprefix("::ffff:"))
            for address in addresses
            if address
        }
    return hosts, commands


def test_run_batch_matches_the_local_engine_when_a_ray_worker_is_killed(tmp_path, ray_cluster):
    source, output_directory, snapshots = write_seeded_rows(tmp_path, 12), tmp_path / "ray", []
    run_batch(source, **create_batch_settings(tmp_path / "local"))
    settings = create_faulty_settings(output_directory, 11, signal.SIGKILL, engine="ray", workers=2)

    def record_snapshot(message):
        if message.startswith("[1/"):
            snapshots.append(get_child_hosts_and_commands())

    killed_summary = run_batch(source, progress=record_snapshot, **settings)
    assert "was lost" in killed_summary.stopped and killed_summary.met and killed_summary.pending
    [(hosts, commands)] = snapshots
    assert hosts and all(host.is_loopback for host in hosts)
    assert sum(command.startswith("ray::RemoteWorker") for command in commands) == 2
    assert not any("dashboard.py" in command for command in commands)

    disable_fault(output_directory)
    assert run_batch(source, **settings).reused == killed_summary.met
    assert read_result_images(output_directory) == read_result_images(tmp_path / "local")
    # The killed worker had up to four rows in progress.
    assert len(read_call_log(output_directory)) <= 12 + 4

    # With `ray_address`, a worker resolves the models.
    assert dry_run(source, ray_address="auto", **settings).finished == 12
