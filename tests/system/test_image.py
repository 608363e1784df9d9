"""The image that `./dev image` builds from the Dockerfile's last stage."""

import contextlib
import ssl
import tarfile
from pathlib import Path

from containers import Container
from harness.ports import free_ports
from support.commands import output


def entries(image):
    (layer,) = image.manifest["layers"]
    with tarfile.open(image.blob(layer)) as files:
        return {entry.name: entry for entry in files}


def test_it_is_under_60_mib_even_when_unpacked(image):
    unpacked = sum(entry.size for entry in entries(image).values())
    assert image.archive.stat().st_size < unpacked < 60 << 20


def test_its_user_is_a_number_and_owns_only_the_data_directory(image):
    assert image.config["User"] == "100:101"
    owned = [entry for entry in entries(image).values() if entry.uid or entry.gid]
    assert [(entry.name, entry.uid, entry.gid, entry.mode & 0o777) for entry in owned] == [
        ("var/lib/waybill", 100, 101, 0o700)
    ]


def test_it_listens_on_every_address(image):
    assert {"WAYBILL_AMQP=0.0.0.0:5672", "WAYBILL_HTTP=0.0.0.0:15672"} < set(image.config["Env"])


def test_it_trusts_the_public_authorities_and_none_of_this_machines_own(image):
    def trusted(*files):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        for file in files:
            context.load_verify_locations(file)
        return set(context.get_ca_certs(binary_form=True))

    public = trusted(*Path("/usr/share/ca-certificates/mozilla").iterdir())
    assert len(public) > 100
    assert trusted(image.root / "etc/ssl/certs/ca-certificates.crt") == public
    assert entries(image)["usr/lib/ssl/cert.pem"].linkname == "/etc/ssl/certs/ca-certificates.crt"


def test_it_has_what_mysql_loads_for_a_login_and_what_scanners_read(image):
    assert list(image.root.glob("usr/lib/*/libmariadb3/plugin/caching_sha2_password.so"))
    assert "\nVersion: " in (image.root / "var/lib/dpkg/status.d/libc6").read_text()


def test_it_delays_retries_and_parks_a_message_and_keeps_it_in_its_volume(image, tmp_path):
    amqp, http = free_ports(2)
    variables = {
        "WAYBILL_AMQP": f"127.0.0.1:{amqp}",
        "WAYBILL_HTTP": f"127.0.0.1:{http}",
        "WAYBILL_ADMIN_USER": "admin",
        "WAYBILL_ADMIN_PASSWORD": "s3cret",
        "WAYBILL_BROKER": f"amqp://admin:s3cret@127.0.0.1:{amqp}",
        "WAYBILL_API": f"http://admin:s3cret@127.0.0.1:{http}",
    }
    volume = tmp_path / "volume"
    volume.mkdir()

    @contextlib.contextmanager
    def broker():
        command = image.command([], variables, {"/var/lib/waybill": volume})
        with Container(command, tmp_path / "log") as container:
            container.await_port(amqp)
            yield
            assert container.terminate() == 0

    def inside(line):
        return output(*image.command(line.split(), variables))

    with broker():
        inside("queues declare mail x-retry-schedule=100ms")
        inside("publish mail shipped --delay 200ms")
        inside("publish mail digest --cron @yearly --zone Europe/Berlin --schedule-key digest")
        assert inside("consume mail --count 2 --then requeue").split() == ["shipped"] * 2
    with broker():
        assert "shipped" in inside("peek mail --state parked")
        assert "Europe/Berlin" in inside("peek mail --state scheduled --json")
        inside("replay mail")
        assert inside("consume mail --count 1").split() == ["shipped"]
