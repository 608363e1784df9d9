"""The link to another site, which a test may throttle and cut."""

import contextlib
import http.client
import http.server
import json
import socket
import threading
import time
from base64 import b64decode, b64encode


class FarLink:
    """Stands between one node and the rest of its cluster.

    A node calls the leader at the address that etcd has. So this passes on etcd's calls too, and in
    the answers puts a relay's address in place of each node's.
    """

    def __init__(self, etcd):
        self.bytes_per_second = None
        self.carried = 0
        self._whole = threading.Event()
        self._whole.set()
        self._etcd = etcd.urls.removeprefix("http://")
        self._relays, self._sockets = {}, []
        self._lock = threading.Lock()
        self._gateway = http.server.ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self._gateway.handle_error = lambda *_: None  # A caller may have given up.
        self.urls = f"http://127.0.0.1:{self._gateway.server_port}"
        self._spawn(self._gateway.serve_forever, 0.05)

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        self._gateway.shutdown()
        self._gateway.server_close()
        self.mend()
        for one in self._sockets:
            self._shut(one)
            one.close()

    def cut(self):
        """Silently, as when a cable is pulled."""
        self._whole.clear()

    def mend(self):
        self.bytes_per_second = None
        self._whole.set()

    @staticmethod
    def _spawn(work, *arguments):
        threading.Thread(target=work, args=arguments, daemon=True).start()

    @staticmethod
    def _shut(one):
        with contextlib.suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)

    def _handler(self):
        link = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                request = self.rfile.read(int(self.headers["Content-Length"]))
                if not link._whole.is_set():
                    return
                with contextlib.closing(http.client.HTTPConnection(link._etcd, timeout=5)) as etcd:
                    etcd.request("POST", self.path, request)
                    answer = etcd.getresponse()
                    body = json.loads(answer.read())
                for pair in body.get("kvs", []):
                    link._redirect(pair)
                self.send_response(answer.status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        return Handler

    def _redirect(self, pair):
        value = json.loads(b64decode(pair["value"]))
        if "address" not in value or value["replica"]:
            return
        with self._lock:
            if value["address"] not in self._relays:
                listener = socket.create_server(("127.0.0.1", 0))
                self._sockets.append(listener)
                self._relays[value["address"]] = f"127.0.0.1:{listener.getsockname()[1]}"
                self._spawn(self._accept, listener, int(value["address"].rpartition(":")[2]))
        value["address"] = self._relays[value["address"]]
        pair["value"] = b64encode(json.dumps(value).encode()).decode()

    def _accept(self, listener, port):
        with contextlib.suppress(OSError):
            while True:
                caller, _ = listener.accept()
                self._sockets.append(caller)
                self._spawn(self._connect, caller, port)

    def _connect(self, caller, port):
        self._whole.wait()
        try:
            callee = socket.create_connection(("127.0.0.1", port))
        except OSError:
            return self._shut(caller)
        self._sockets.append(callee)
        self._spawn(self._carry, caller, callee)
        return self._carry(callee, caller)

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while piece := source.recv(16 << 10):
                self._whole.wait()
                sink.sendall(piece)
                self.carried += len(piece)
                if rate := self.bytes_per_second:
                    time.sleep(len(piece) / rate)
        self._whole.wait()
        self._shut(sink)
