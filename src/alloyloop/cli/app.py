"""The application, and the arguments that commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from alloyloop import Campaign

_HELP = """Run an alloy-discovery campaign: propose batches, read results, keep the record.

A campaign is a folder, DIR. Start one with `init`, advance it with `step`, and see what to do next
with `status`. `alloyloop COMMAND --help` explains each command.

Data goes to standard output, and messages to standard error. With `--json`, a command prints its
answer for scripts, with the keys of the matching type in the Python API.

The exit status is 0 when done or waiting, 1 for refused input or a failed check, and 2 for wrong
usage. `run` and `serve` carry on after a refusal.

Every decision is recorded with its `--reason` and its user. The user is `--by`, or else the
environment variable `ALLOYLOOP_USER`, or else the login name. If `PREFECT_API_URL` is set, `run`
and `serve` use that Prefect server in place of their own.
"""

app = typer.Typer(
    help=_HELP,
    # Help is Markdown, as in the manual. Rich's own markup would swallow names like [melts].
    rich_markup_mode="markdown",
    epilog="New here? Try: alloyloop demo",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Folder = Annotated[str, typer.Argument(metavar="DIR", help="The campaign's folder.")]
SampleId = Annotated[
    str, typer.Argument(metavar="SAMPLE", help="The sample's id, or the lab's name for it.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Reason = Annotated[str, typer.Option(help="Why you do this. It is kept in the history.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Set a process variable. May be repeated."),
]
By = Annotated[
    str | None, typer.Option(help="Who decides. By default ALLOYLOOP_USER, or the login name.")
]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Show everything, and not only one screen.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"alloyloop {version('alloyloop')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def open_campaign(folder: str, user: str | None = None) -> "Campaign":
    """The campaign in this folder. `user` is who its new events are recorded for."""
    from alloyloop import Campaign

    return Campaign.open(folder, user)


def open_to_read(folder: str) -> "Campaign":
    """The campaign in this folder. It prints a warning first if the database may lack events."""
    from alloyloop.cli.terminal import complain

    campaign = open_campaign(folder)
    if message := campaign.missing_events():
        complain(message)
    return campaign


def comma_separated(options: list[str] | None) -> list[str]:
    """The values of an option that may be repeated, or given once with commas."""
    return [word.strip() for option in options or () for word in option.split(",") if word.strip()]


def assignments(words: list[str] | None) -> dict[str, str]:
    """The values of words like NAME=VALUE, by name. Any other word is a usage error."""
    pairs = [word.partition("=") for word in words or ()]
    for name, equals, _ in pairs:
        if not equals:
            raise typer.BadParameter(f'"{name}" should look like NAME=VALUE.')
    if len({name for name, _, _ in pairs}) < len(pairs):
        raise typer.BadParameter("A name is given twice.")
    return {name.strip(): value.strip() for name, _, value in pairs}
