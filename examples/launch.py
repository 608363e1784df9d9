"""Runs one example, with the servers that it needs on free loopback ports."""

import argparse
import contextlib
import email.policy
import mailbox
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.ports import free_ports
from harness.processes import Process, wait_until

EXAMPLES = Path(__file__).resolve().parent
WAYBILL = Path(os.environ.get("WAYBILL", EXAMPLES.parent / "build/waybill")).resolve()


class Stage(contextlib.ExitStack):
    """The servers around an example, and the variables that tell it where they are."""

    def __init__(self, folder: Path, variables: dict[str, str]) -> None:
        super().__init__()
        self.folder, self.variables = folder, variables

    def serve(self, name: str, *command: str | Path) -> str:
        """Starts a server, with a free port in place of PORT, and returns its address."""
        (port,) = free_ports(1)
        words = [
            word.replace("PORT", str(port)) if isinstance(word, str) else word for word in command
        ]
        self.enter_context(Process(words, self.folder / f"{name}.log")).await_port(port)
        return f"127.0.0.1:{port}"

    def add_broker(self) -> None:
        flags = ["--amqp", "127.0.0.1:PORT", "--http", "127.0.0.1:0"]
        address = self.serve("broker", WAYBILL, "serve", "--data", self.folder / "broker", *flags)
        self.variables["BROKER_URL"] = f"amqp://{address}"

    def add_redis(self) -> None:
        flags = ["--bind", "127.0.0.1", "--port", "PORT", "--save", ""]
        address = self.serve("redis", "redis-server", "--dir", self.folder, *flags)
        self.variables["REDIS_URL"] = f"redis://{address}"

    def add_weather_services(self) -> None:
        script = EXAMPLES / "weather_alerts/weather_services.py"
        address = self.serve("weather", sys.executable, script, "PORT")
        self.variables |= {
            "FEED_URL": f"http://{address}/feed",
            "GATEWAY_URL": f"http://{address}/sms",
        }

    def add_smtp_server(self) -> None:
        flags = ["-m", "aiosmtpd", "-n", "-l", "127.0.0.1:PORT", "-c", "aiosmtpd.handlers.Mailbox"]
        address = self.serve("smtp", sys.executable, *flags, self.folder / "mail")
        self.variables["SMTP_URL"] = f"smtp://{address}"
        self.variables["MAIL_TEMPLATE"] = str(EXAMPLES / "welcome_mail/welcome.html")
        self.callback(self.show_mail)

    def show_mail(self) -> None:
        box = mailbox.Maildir(self.folder / "mail")
        for key in box.iterkeys():
            mail = email.message_from_bytes(box.get_bytes(key), policy=email.policy.default)
            if html := mail.get_body(["html"]):
                print(f"\nThe SMTP server received, for {mail['To']}:\n{html.get_content()}")

    def add_checker(self) -> None:
        log = self.folder / "checker.log"
        places = {"WAYBILL_DB": "DATABASE_URL", "WAYBILL_BROKER": "BROKER_URL"}
        settings = {name: self.variables[ours] for name, ours in places.items()}
        checker = self.enter_context(Process([WAYBILL, "checker"], log, settings)).child
        wait_until(lambda: "checking" in log.read_text() or checker.poll() is not None, 60)
        if "checking" not in log.read_text():
            sys.exit(log.read_text().strip())


NEEDS = {
    "shop": Stage.add_redis,
    "weather_alerts": Stage.add_weather_services,
    "welcome_mail": Stage.add_smtp_server,
    "delivery_check": Stage.add_checker,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev example", description=__doc__)
    parser.add_argument("name", choices=NEEDS)
    parser.add_argument("--db", metavar="URL", help="default: a temporary SQLite file")
    parser.add_argument("--broker", metavar="URL", help="default: a temporary Waybill")
    parser.add_argument(
        "--minute-ms", type=int, default=100, metavar="N", help="a minute of the story (100)"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        variables = {
            "DATABASE_URL": options.db or f"sqlite:{folder}/example.db",
            "BROKER_URL": options.broker,
            "MINUTE_MS": str(options.minute_ms),
        }
        with Stage(Path(folder), variables) as stage:
            if not options.broker:
                stage.add_broker()
            NEEDS[options.name](stage)
            program = WAYBILL.parent / "examples/bin" / options.name
            return subprocess.run([program], env=os.environ | variables, check=False).returncode


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwinding stops the servers.
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("example: interrupted")
