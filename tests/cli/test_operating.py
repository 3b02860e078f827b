"""status, delete, backup, compact and check, against real servers and stores."""

import io
import json
import threading

import pytest
from click.testing import CliRunner

from emberline.cli import main
from emberline.model.errors import UnavailableError
from emberline.model.times import DAY
from emberline.store.backup import backup_stream, unpack_backup
from tests.server.harness import T0, series, serving
from tests.stores import open_store, push, stored


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture
def client(tmp_path):
    with serving(tmp_path / "data") as client:
        client.push({"a": 1}, service_name="shop", pod="1")
        client.server.context.store.flush()
        client.push({"b": 2}, T0 + 60, service_name="shop", pod="2")
        client.push({"c": 4}, service_name="cart")
        yield client


def test_status_shows_services_refusals_and_disk(client):
    client.try_push(series(b"\xff", service_name="broken"))
    text = run("status", "--server", client.url)
    assert all(word in text for word in ("s ago", "shop", "cart", "broken", "400", "a day", "free"))
    found = json.loads(run("status", "--server", client.url, "--json"))
    assert [(one["name"], one["blocks"]) for one in found["services"]] == [("cart", 0), ("shop", 1)]
    assert found["disk_bytes"] > found["services"][1]["disk_bytes"] > 0


def test_delete_has_a_dry_run_and_a_time_range(client):
    shop = ("delete", '{service_name="shop"}', "--server", client.url)
    assert run(*shop, "--dry-run") == "would delete series: 2; profiles: 2; samples: 2\n  shop\n"
    assert client.stacks() == {"a": 1, "b": 2, "c": 4}
    assert "deleted series: 1" in run(*shop, "--from", T0 + 1)
    assert client.stacks() == {"a": 1, "c": 4}
    run(*shop)
    assert client.stacks() == {"c": 4}
    assert "is empty" in run("delete", "", "--server", client.url, code=2)
    assert client.post("/api/v1/admin/delete", params={"query": "{}"}).status_code == 400


def test_a_backup_of_a_busy_server_can_be_served(client, tmp_path):
    run("token", "create", "reader", "--scope", "read", "--data", tmp_path / "data")
    secret = run("token", "create", "all", "--scope", "admin", "--data", tmp_path / "data")
    secret = next(word for word in secret.split() if word.startswith("emb_"))
    client.headers["authorization"] = f"Bearer {secret}"
    pusher = threading.Thread(target=lambda: [client.push({"d": 1}) for _ in range(30)])
    pusher.start()
    command = ("backup", tmp_path / "copy", "--server", client.url, "--token", secret)
    assert "verified" in run(*command)
    pusher.join()
    assert "needs a new or empty folder" in run(*command, code=2)
    assert "reader" in run("token", "list", "--data", tmp_path / "copy")
    run("check", "--rebuild-catalog", "--data", tmp_path / "copy")
    with open_store(tmp_path / "copy") as copy:
        assert stored(copy).items() >= {"a": 1, "b": 2, "c": 4}.items()


def test_a_backup_cut_short_is_not_a_store(tmp_path):
    with open_store(tmp_path / "data") as store:
        push(store, {"a": 1})
        whole = b"".join(backup_stream(store, {}))
    for cut in (0, len(whole) // 2, len(whole) - 2048):
        with pytest.raises(UnavailableError, match="cut short"):
            unpack_backup(io.BytesIO(whole[:cut]), tmp_path / str(cut))
        assert not (tmp_path / str(cut) / "store.json").exists()


def test_commands_on_a_stopped_store(tmp_path):
    with open_store(tmp_path) as store:
        for pod in "123":
            push(store, {pod: 1}, labels={"pod": pod})
            store.flush()
        assert "in use" in run("compact", "--data", tmp_path, code=2)
    before, after = run("compact", "--data", tmp_path).splitlines()
    assert (before[-9:], after[-9:]) == ("blocks: 3", "blocks: 1")
    assert "deleted series: 1" in run("delete", '{pod="2"}', "--data", tmp_path)
    assert "all sound" in run("check", "--data", tmp_path)
    (block,) = (tmp_path / "blocks").iterdir()
    (block / "tree.parquet").write_bytes(b"")
    assert block.name in run("check", "--data", tmp_path, code=1)
    assert f"dropped block {block.name}" in run("check", "--data", tmp_path, "--drop-damaged")
    for command in ("check", "compact"):
        assert "is not an Emberline store" in run(command, "--data", tmp_path / "typo", code=2)


def test_compact_keeps_days_apart_for_a_server_that_caps_its_disk(tmp_path):
    with open_store(tmp_path) as store:
        for day in (20_006, 20_007):
            push(store, {"a": 1}, time=day * DAY)
    assert run("compact", "--data", tmp_path, "--max-disk", "1GiB").endswith("blocks: 2\n")
    assert run("compact", "--data", tmp_path).endswith("blocks: 1\n")
