"""Starting Solara's server, with its telemetry and version check off."""

import contextlib
import os
import socket
import warnings
import webbrowser

import uvicorn

from llmabm import InputError
from llmabm.visualization.options import OPTIONS_VARIABLE, AppOptions
from llmabm.visualization.simulation import show_warnings_on_pages


def serve(options: AppOptions, host: str, port: int, *, open_browser: bool) -> None:
    warnings.filterwarnings("ignore", "Cookies with samesite|.*found despite early return")  # Solara's noise.
    options.pages()  # A wrong file or model is named here, and not in a visitor's browser.
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from None
    os.environ |= {
        OPTIONS_VARIABLE: options.model_dump_json(),
        "SOLARA_APP": "llmabm.visualization.app",
        "SOLARA_MODE": "production",
        "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false",
        "SOLARA_THEME_SHOW_BANNER": "false",
        "SOLARA_KERNEL_CULL_TIMEOUT": "10m",
    }
    show_warnings_on_pages()
    config = uvicorn.Config("solara.server.starlette:app", log_level="warning", timeout_graceful_shutdown=1)
    config.load()
    name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    url = f"http://{name}:{listener.getsockname()[1]}"
    print(f"The app is at {url}. Ctrl-C stops it.", flush=True)
    if open_browser:
        webbrowser.open(url)
    with listener, contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
