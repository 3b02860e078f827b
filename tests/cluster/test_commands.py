"""A bucket without PostgreSQL, the move from a folder, and what is refused."""

import shutil
from contextlib import closing

import pytest

from tests.cluster.deployment import Served, emberline
from tests.cluster.services import flags_of, free_port
from tests.server.harness import serving


def test_a_lone_server_survives_the_loss_of_its_disk_and_keeps_a_second_out(services, tmp_path):
    location = services.new_location(tmp_path / "disk")
    with closing(Served(tmp_path / "log", *flags_of(location)).wait_until_ready()) as server:
        server.client.push({"flushed": 1})
        server.client.post("/api/v1/admin/backup").raise_for_status()
        server.client.push({"logged": 2})
        second = emberline("compact", "--data", location.data, "--catalog", tmp_path / "other")
        assert (second.returncode, "in use by another" in second.stderr) == (2, True)
        with server.down():
            shutil.rmtree(tmp_path / "disk")
        server.client.push({"later": 4})
        assert server.client.stacks() == {"flushed": 1, "logged": 2, "later": 4}
        server.process.terminate()
        assert server.process.wait() == 0
        server.client.close()
    assert emberline("check", *flags_of(location)).stdout.endswith("all sound\n")


def test_a_local_store_moves_with_one_command_and_only_once(location, tmp_path):
    with serving(tmp_path / "data") as client:
        client.push({"main;work": 3})
        client.push({"main;idle": 1}, service_name="cart")
    made = emberline("token", "create", "all", "--scope", "admin", "--data", tmp_path / "data")
    assert "blocks: 2" in emberline("migrate", tmp_path / "data", *flags_of(location)).stdout
    again = emberline("migrate", tmp_path / "data", *flags_of(location))
    assert (again.returncode, "already" in again.stderr) == (2, True)
    with serving(location) as client:
        assert client.get("/metrics").status_code == 401
        client.headers["authorization"] = f"Bearer {made.stdout.strip()}"
        assert client.stacks() == {"main;work": 3, "main;idle": 1}
        assert len(client.all_series()) == 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--data gs://bucket", "expected a folder or s3://"),
        ("--data {folder} --dask tcp://127.0.0.1:{closed}", "need --data s3://"),
        ("--data s3://no-such-bucket --catalog {folder}", "NoSuchBucket"),
        ("--data s3://profiles --catalog postgresql://me:hunter2@127.0.0.1:{closed}/x", "refused"),
    ],
)
def test_a_wrong_address_gets_one_clear_message(services, tmp_path, flags, cause):
    flags = flags.format(folder=tmp_path, closed=free_port()).split()
    refused = emberline("serve", "--listen", "127.0.0.1:0", *flags)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1), refused.stderr
    assert cause in refused.stderr and "hunter2" not in refused.stderr
