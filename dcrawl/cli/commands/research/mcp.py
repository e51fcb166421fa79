"""`dcrawl mcp`."""

from argparse import Namespace
from pathlib import Path

from dcrawl.cli.arguments import Commands, add_command, add_permissions
from dcrawl.paths import local_path


def declare(commands: Commands) -> None:
    about = "serve tools to an AI agent, by the Model Context Protocol over stdio"
    parser = add_command(commands, "mcp", about, takes_json=False)
    parser.add_argument(
        "root",
        nargs="?",
        type=local_path,
        default=Path(),
        metavar="ROOT",
        help="a folder of collections, or one collection; default: this folder",
    )
    add_permissions(parser)
    parser.add_argument(
        "--allow-env",
        action="append",
        default=[],
        metavar="NAME",
        help="an environment variable that the agent's jobs may use, and so send to any host; may be repeated",
    )


def execute(arguments: Namespace) -> int:
    from dcrawl.api.workspace.permissions import Permissions
    from dcrawl.api.workspace.root import Root

    root = Root(arguments.root.expanduser())  # No shell reads a client's settings.
    permissions = Permissions.given(arguments.allow_private, arguments.allow_env, arguments.delay, arguments.contact)
    from dcrawl.mcp.server import DcrawlServer

    DcrawlServer(root, permissions).run()
    return 0
