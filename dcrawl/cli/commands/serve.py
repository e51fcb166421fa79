"""`dcrawl serve`."""

import threading
from argparse import ArgumentTypeError, Namespace
from contextlib import suppress
from pathlib import Path

from dcrawl.cli.arguments import Commands, add_command
from dcrawl.cli.printing import tell
from dcrawl.paths import local_path


def declare(commands: Commands) -> None:
    parser = add_command(commands, "serve", "open a workspace in the browser, on this machine only", takes_json=False)
    parser.add_argument(
        "root",
        nargs="?",
        type=local_path,
        default=Path(),
        metavar="ROOT",
        help="holds the jobs and collections; default: .",
    )
    parser.add_argument("--port", type=_port, metavar="N", help="default: 8730, or any that is free")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def execute(arguments: Namespace) -> int:
    import webbrowser

    from dcrawl.api.workspace.root import Root
    from dcrawl.web.serving import WorkspaceServer

    root = Root(arguments.root)
    server = WorkspaceServer(root, arguments.port)
    with suppress(KeyboardInterrupt):
        print(server.address(), flush=True)
        tell(f"Serving {root.path}. Whoever has this address can run jobs as you. Ctrl-C ends the server; runs go on.")
        if not arguments.no_browser:  # A browser in the terminal would keep the server from starting.
            address = server.address(server.keys.for_one_visit())
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        server.serve()
    return 0


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 65536):
        raise ArgumentTypeError("must be a whole number from 0 to 65535")
    return int(text)
