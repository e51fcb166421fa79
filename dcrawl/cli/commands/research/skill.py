"""`dcrawl skill`."""

from argparse import Namespace
from dataclasses import asdict

from dcrawl.cli.arguments import Commands, add_command
from dcrawl.cli.printing import say, say_json
from dcrawl.paths import local_path
from dcrawl.wording import plural


def declare(commands: Commands) -> None:
    parser = add_command(commands, "skill", "install the research skill for an AI agent", takes_json=False)
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    install = add_command(actions, "install", "copy the skill to FOLDER/dcrawl, or bring it up to date")
    install.add_argument("folder", type=local_path, metavar="FOLDER", help="where your agent looks for skills")
    install.add_argument("--force", action="store_true", help="replace files that you edited, keeping a copy of each")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.skill import install_skill

    done = install_skill(arguments.folder.expanduser(), force=arguments.force)
    if arguments.json:
        say_json(asdict(done) | {"folder": str(done.folder)})
        return 0
    wrote = f"Wrote {plural(len(done.written), 'file')} to {done.folder}."
    say([wrote if done.written else f"{done.folder} is up to date."])
    say(f"Removed {name}, which the skill no longer has." for name in done.removed)
    say(f"Your edits are in {done.folder / name}." for name in done.backups)
    return 0
