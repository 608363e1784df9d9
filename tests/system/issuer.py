"""An OpenID issuer on loopback: discovery, keys, and the authorization code flow with PKCE."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

AUDIENCE, CLIENT = "broker", "console"
ALL = ["configure:*/*", "write:*/*", "read:*/*"]
KEYS = {
    "rsa": rsa.generate_private_key(65537, 2048),
    "next": rsa.generate_private_key(65537, 2048),
    "weak": rsa.generate_private_key(65537, 1024),
    "ec": ec.generate_private_key(ec.SECP256R1()),
}


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def public_jwk(kid):
    family = jwt.algorithms.ECAlgorithm if kid == "ec" else jwt.algorithms.RSAAlgorithm
    return family.to_jwk(KEYS[kid].public_key(), as_dict=True) | {"kid": kid, "use": "sig"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(dict(parse_qsl(urlsplit(self.path).query)))

    def do_POST(self):
        self.answer(dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())))

    def answer(self, fields):
        status, content = self.server.answer(urlsplit(self.path).path, fields)
        self.send_response(status)
        if status == 302:
            self.send_header("Location", content)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_arguments):
        pass


class Issuer(ThreadingHTTPServer):
    """Change `published`, `discovery` and `signs_on` at will. It hangs while `awake` is clear."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.flags = ["--oauth-issuer", self.url, "--oauth-audience", AUDIENCE]
        self.discovery = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        self.discovery |= {f"{e}_endpoint": f"{self.url}/{e}" for e in ("authorization", "token")}
        self.published = ["rsa", "ec", "weak"]
        self.signs_on = {"scopes": ["tag:management", *ALL]}
        self.awake = threading.Event()
        self.awake.set()
        self.is_down = False
        self.requests = []
        self.grants = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_error):
        self.awake.set()
        self.shutdown()
        self.server_close()

    def claims(self, scopes=ALL, life=3600, **changes):
        """A claim that is given as None is left out."""
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": "till", "exp": time.time() + life}
        claims["scope"] = " ".join(f"{AUDIENCE}.{scope}" for scope in scopes)
        return {name: value for name, value in (claims | changes).items() if value is not None}

    def token(self, scopes=ALL, kid="rsa", signer=None, algorithm="RS256", **changes):
        key = KEYS[signer or kid]
        return jwt.encode(self.claims(scopes, **changes), key, algorithm, kid and {"kid": kid})

    def answer(self, path, fields):
        self.requests.append(path)
        self.awake.wait()
        if self.is_down:
            return 503, {}
        if path == "/keys":
            return 200, {"keys": [public_jwk(kid) for kid in self.published]}
        if path == "/authorization":
            return 302, f"{fields['redirect_uri']}?{urlencode(self.authorize(fields))}"
        if path == "/token":
            return self.redeem(fields)
        return (200, self.discovery) if path == "/.well-known/openid-configuration" else (404, {})

    def authorize(self, fields):
        wanted = {"client_id": CLIENT, "response_type": "code", "code_challenge_method": "S256"}
        if not self.signs_on or not wanted.items() <= fields.items():
            return {"error": "access_denied", "state": fields["state"]}
        code = secrets.token_hex()
        self.grants[code] = (fields["code_challenge"], fields["redirect_uri"])
        return {"code": code, "state": fields["state"]}

    def redeem(self, fields):
        """Each code and refresh token works once."""
        if fields["grant_type"] == "refresh_token":
            valid = self.grants.pop(fields["refresh_token"], None) == "refresh"
        else:
            challenge = base64url(hashlib.sha256(fields["code_verifier"].encode()).digest())
            valid = self.grants.pop(fields["code"], None) == (challenge, fields["redirect_uri"])
        if not valid or fields["client_id"] != CLIENT:
            return 400, {"error": "invalid_grant"}
        refresh_token = secrets.token_hex()
        self.grants[refresh_token] = "refresh"
        return 200, {"access_token": self.token(**self.signs_on), "refresh_token": refresh_token}


@pytest.fixture(name="issuer")
def issuer_fixture():
    with Issuer() as running:
        yield running
