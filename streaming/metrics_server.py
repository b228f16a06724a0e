"""The worker's HTTP endpoints: /metrics, /healthz and /readyz."""

import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import disable_created_metrics, make_wsgi_app

from gaspath.models.errors import InputError
from gaspath.streaming.metrics import Metrics


class _Handler(WSGIRequestHandler):
    timeout = 30  # An idle connection would otherwise keep its thread for ever.

    def log_message(self, format: str, *args: object) -> None:
        """Probes come every few seconds and would drown the worker's log."""


@contextmanager
def serve(metrics: Metrics, port: int, host: str = "127.0.0.1") -> Iterator[int]:
    """Serve from a background thread. Yields the port, which the system chooses if `port` is 0."""
    disable_created_metrics()
    exposition = make_wsgi_app(metrics.registry)

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        match environ["PATH_INFO"]:
            case "/metrics":
                return exposition(environ, start_response)
            case "/healthz":
                status = "200 OK" if metrics.healthy else "503 Stalled"
            case "/readyz":
                status = "200 OK" if metrics.ready and metrics.healthy else "503 Not ready"
            case _:
                status = "404 Try /metrics, /healthz or /readyz"
        start_response(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{status[4:]}\n".encode()]

    class Server(ThreadingMixIn, WSGIServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        daemon_threads = True

    try:
        server = Server((host, port), _Handler)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot serve metrics on {host}, port {port}: {error}. Choose another --metrics-port; 0 takes a free one."
        ) from error
    server.set_app(application)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="metrics", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
