"""The console while the broker hangs, restarts or elects, and over HTTPS and proxies."""

import contextlib
import shutil
import signal

from playwright.sync_api import expect

from browser import open_tab, origin_of
from clusters import await_log, make_certificate
from harness.ports import free_ports
from harness.processes import Process
from operating import api_fixture, broker_fixture  # noqa: F401
from support.server import ROOT
from support.waiting import eventually

ENDED = "Your session has ended"


def test_a_broker_that_hangs_is_noticed_and_so_is_its_return(console, broker):
    expect(console.region("Nodes")).to_contain_text("running")
    broker.server.process.send_signal(signal.SIGSTOP)
    expect(console.alert).to_contain_text("The broker is not answering. The last answer came")
    expect(console.region("Nodes")).to_have_css("filter", "grayscale(1)")
    broker.server.process.send_signal(signal.SIGCONT)
    expect(console.alert).to_be_hidden()


def test_an_action_that_is_left_waiting_still_tells_how_it_ended(console, broker):
    broker.send(queue := broker.queue())
    console.open("queues", "/", queue)
    console.press("Move all")
    console.fill({"To queue": "nowhere"})
    broker.server.process.send_signal(signal.SIGSTOP)
    console.expect_refusal("Move", "Leaving does not call it off.")
    console.press("Go back")
    broker.server.process.send_signal(signal.SIGCONT)
    expect(console.notice).to_contain_text("There is no queue “nowhere”")


def test_a_restart_says_why_a_sign_in_is_needed_and_keeps_an_open_form(console, broker, api):
    console.open("queues")
    console.press("New queue")
    console.fill({"Name": "half typed"})
    broker.server.stop("SIGKILL")
    console.expect_refusal("Create", "The broker is not answering.")
    broker.server.start(same_ports=True)
    again = console.page.get_by_role("dialog", name=ENDED)
    expect(again).to_contain_text("A restart of the broker")
    console.page.keyboard.press("Escape")
    console.fill({"Password": "guest"})
    console.press("Sign in")
    expect(again).to_be_hidden()
    console.confirm("Create")
    assert api.get("queues", "/", "half typed")

    broker.server.stop("SIGKILL")
    broker.server.start(same_ports=True)
    console.page.reload()
    expect(console.main).to_contain_text(ENDED)


def test_an_alarm_is_on_every_page(chromium, server):
    server.flags += ["--disk-free-min", "1000000TB"]
    with open_tab(chromium, origin_of(server.start())) as tab:
        tab.enter()
        for page in ("Overview", "Queues"):
            tab.link(page).click()
            expect(tab.alert).to_contain_text("is short of disk. Publishers are blocked")


def test_the_cluster_page_shows_the_nodes_removes_one_and_hands_over(chromium, make_cluster):
    cluster = make_cluster(size=4)
    replica = cluster.nodes.pop()
    leader = cluster.start()
    follower, stopped = cluster.followers(leader)
    cluster.nodes.append(replica)
    replica.start("--replica")
    with open_tab(chromium, origin_of(follower)) as tab:
        tab.enter().link("Cluster").click()
        expect(tab.row(leader.name)).to_contain_text("leader")
        expect(tab.row(follower.name)).to_contain_text("in sync")
        expect(tab.row(replica.name)).to_contain_text("replica0 B")

        stopped.stop(signal.SIGTERM)
        await_log(leader, "no longer in sync")
        tab.press("Remove", tab.row(stopped.name))
        tab.confirm("Remove")
        expect(tab.row(stopped.name)).to_be_hidden()

        tab.press("Make leader", tab.row(follower.name))
        tab.press("Hand over", tab.dialog)
        eventually(lambda: follower.sees("leader"), {follower.name}, timeout=30)
        tab.fill({"Password": "guest"})
        tab.press("Sign in")
        expect(tab.row(follower.name)).to_contain_text("leader")
        leader.stop()
        tab.open("overview")
        expect(tab.alert).to_contain_text("has too few nodes in sync. Publishers are blocked")


def test_a_hung_leader_is_noticed_and_a_page_loads_while_there_is_none(chromium, make_cluster):
    cluster = make_cluster()
    leader = cluster.start()
    with open_tab(chromium, origin_of(leader)) as tab:
        tab.enter()
        leader.send(signal.SIGSTOP)
        expect(tab.alert).to_contain_text("not answering")
        others = cluster.followers(leader)
        eventually(lambda: bool(others[0].sees("leader") - {leader.name}), True, timeout=60)

        # Alone and out of date, it cannot lead again.
        for node in others:
            node.send(signal.SIGSTOP)
        leader.send(signal.SIGCONT)
        tab.page.reload()
        expect(tab.alert).to_contain_text("leader")
        for node in others:
            node.send(signal.SIGCONT)
        expect(tab.main).to_contain_text(ENDED, timeout=60_000)


def use_a_queue(tab, broker):
    """With a slash in the vhost and in the name, which is what proxies get wrong."""
    broker.send(broker.queue(name="a/b"), "hello")
    tab.enter().link("Queues").click()
    tab.link("a/b").click()
    expect(tab.row("hello")).to_be_visible()
    tab.press("Purge")
    tab.confirm("Purge")
    assert broker.depth("a/b") == 0


def test_it_works_over_https(chromium, server, request):
    certificate, key = make_certificate(server.directory)
    (port,) = free_ports(1)
    server.flags += ["--https", f"127.0.0.1:{port}", "--tls-cert", certificate, "--tls-key", key]
    broker = request.getfixturevalue("broker")
    with open_tab(chromium, f"https://127.0.0.1:{port}/", ignore_https_errors=True) as tab:
        use_a_queue(tab, broker)


@contextlib.contextmanager
def nginx(directory, location):
    """Gives the address of the console behind it."""
    program = shutil.which("nginx", path="/usr/sbin:/usr/bin")
    assert program, "nginx is not installed"
    (port,) = free_ports(1)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (directory / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        + f"server {{ listen 127.0.0.1:{port}; {location} }} }}"
    )
    command = [program, "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
    with Process(command, directory / "nginx.log") as process:
        process.await_port(port)
        yield f"http://127.0.0.1:{port}/waybill/"


def test_it_works_under_a_path_prefix_with_the_manuals_nginx_lines(chromium, broker, tmp_path):
    manual = (ROOT / "docs/console.md").read_text()
    location = manual.split("```nginx\n")[1].split("```")[0]
    location = location.replace("15672", str(broker.server.http_port))
    with nginx(tmp_path, location) as origin, open_tab(chromium, origin) as tab:
        tab.page.goto(origin)
        use_a_queue(tab, broker)
        broker.server.stop("SIGKILL")
        # A panel that was still loading shows an alert of its own.
        expect(tab.alert.first).to_contain_text("not answering its proxy")


def test_a_proxy_that_decodes_slashes_is_named_and_does_no_harm(chromium, broker, tmp_path):
    location = f"location /waybill/ {{ proxy_pass {origin_of(broker.server)};"
    location += "proxy_set_header Host $http_host; }"
    with nginx(tmp_path, location) as origin, open_tab(chromium, origin) as tab:
        tab.enter().open("queues", "/", broker.queue())
        expect(tab.alert).to_contain_text("A proxy has changed the path")
