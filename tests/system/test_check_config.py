"""`waybill check-config` refuses what `serve` refuses, and starts nothing."""

import pytest


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("memory = 1", "unknown setting 'memory'"),
        ('heartbeat = "soon"', "heartbeat"),
        ('amqps = "127.0.0.1:0"', "TLS needs tls-cert"),
        ('amqps = "127.0.0.1:0"\ntls-cert = "gone.pem"\ntls-key = "gone.pem"', "gone.pem"),
        ('admin-user = "ops"', "admin-password"),
        ('definitions = "waybill.toml"', "waybill.toml: "),
        ('cluster = "orders"', "--etcd"),
        ('relay = "oracle://shop"', "relay: "),
    ],
)
def test_it_fails_as_a_start_would(waybill, tmp_path, config, cause):
    (tmp_path / "waybill.toml").write_text(config)
    checked = waybill("check-config", "--config", "waybill.toml", status=None)
    assert checked.returncode != 0 and cause in checked.stderr
    started = waybill("serve", "--config", "waybill.toml", status=checked.returncode)
    assert started.stderr == checked.stderr.replace("check-config", "serve")


def test_it_passes_beside_the_running_broker(waybill, server):
    server.start()
    checked = waybill("check-config", *server.flags, "--amqp", f"127.0.0.1:{server.amqp_port}")
    assert checked.stdout + checked.stderr == ""


def test_it_makes_no_file(waybill, tmp_path):
    waybill("check-config", "--relay", "sqlite:outbox.db")
    assert list(tmp_path.iterdir()) == []
