"""The web server. Only a browser on this machine, and only our own page in it, may use it."""

import json
import os
import socket
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from pathlib import Path

import chess.svg
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from crazyengine.errors import InputError
from DeepCrazyhouse.web import files
from DeepCrazyhouse.web.routes import Routes

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8642
MAX_UPLOAD_BYTES = 10_000_000  # Of a longer file, the page sends only the beginning.

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
_PAGE_POLICY = "default-src 'self'; frame-ancestors 'none'; base-uri 'none'"

_Endpoint = Callable[[Request], Awaitable[Response]]


class _UploadTooLargeError(InputError):
    pass


def _json(content: object, status: int = 200) -> Response:
    # Unlike Starlette's encoder, this one can write any text that a PGN tag may hold.
    return Response(json.dumps(content), status, media_type="application/json")


def _static_routes() -> list[Route]:
    """Return a route for each of the page's files. They are read now, so that no request ever becomes a path."""
    contents = {f"/{file.name}": file.read_bytes() for file in Path(__file__).with_name("static").iterdir()}
    for piece in map(chess.Piece.from_symbol, "PNBRQKpnbrqk"):
        name = f"{chess.COLOR_NAMES[piece.color]}-{piece.symbol().lower()}"
        contents[f"/pieces/{name}.svg"] = chess.svg.piece(piece).encode()

    def route(path: str, name: str) -> Route:
        suffix = Path(name).suffix
        headers = {"Content-Security-Policy": _PAGE_POLICY} if suffix == ".html" else {}
        return Route(path, lambda _: Response(contents[name], headers=headers, media_type=_MEDIA_TYPES[suffix]))

    return [route("/", "/index.html"), *(route(name, name) for name in contents if Path(name).suffix in _MEDIA_TYPES)]


async def _body_of(request: Request) -> bytes:
    body = bytearray()
    async for block in request.stream():
        body += block
        if len(body) > MAX_UPLOAD_BYTES:
            raise _UploadTooLargeError(f"The text is too large. The limit is {MAX_UPLOAD_BYTES // 10**6} MB.")
    return bytes(body)


def _json_endpoint(answer: Callable[[dict[str, object]], object]) -> _Endpoint:
    async def endpoint(request: Request) -> Response:
        body = await _body_of(request)
        try:
            fields = json.loads(body)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise InputError("The request is no JSON object.")
        return _json(await run_in_threadpool(answer, fields))

    return endpoint


async def _open_upload(request: Request) -> Response:
    query = request.query_params
    choice = files.VariantChoice(query.get("variant", "chess"), is_firm="firm" in query)
    return _json(await run_in_threadpool(files.open_text, await _body_of(request), choice, is_cut="cut" in query))


def _explain(_: Request, error: Exception) -> Response:
    return _json({"error": str(error)}, 413 if isinstance(error, _UploadTooLargeError) else 400)


def create_app(routes: Routes, port: int) -> Starlette:
    hosts = {f"{name}:{port}" if port != 80 else name for name in (LOOPBACK, "localhost")}

    async def guard(request: Request, answer: _Endpoint) -> Response:
        """Refuse other sites. They can make the browser send requests here, also under a host name of their own."""
        host = request.headers.get("host")
        if host not in hosts or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return _json({"error": "Only the page at this server's own address may use it."}, 403)
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    names = [name for name in vars(Routes) if not name.startswith("_")]
    api = {name: _json_endpoint(getattr(routes, name)) for name in names} | {"open": _open_upload}
    return Starlette(
        routes=[
            *_static_routes(),
            *(Route(f"/api/{name}", endpoint, methods=["POST"]) for name, endpoint in api.items()),
        ],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)],
        exception_handlers={InputError: _explain, OSError: _explain},
    )


def listen(port: int | None) -> socket.socket:
    """Listen at `port`, or at the usual one if that is free. An open page finds its server again only there."""
    try:
        return socket.create_server((LOOPBACK, DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((LOOPBACK, 0))
        raise InputError(f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Choose another.") from None


def address_of(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}/"


def serve(routes: Routes, listener: socket.socket, opens_browser: bool) -> None:
    """Answer until Ctrl-C."""
    if opens_browser:
        # A browser in the terminal would not return before the page has loaded.
        threading.Thread(target=webbrowser.open, args=(address_of(listener),), daemon=True).start()
    threading.Thread(target=files.prepare_reader, daemon=True).start()
    app = create_app(routes, port=listener.getsockname()[1])
    config = uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run(sockets=[listener])
