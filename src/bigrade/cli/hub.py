"""The `hub` command."""

from pathlib import Path
from typing import Annotated

import typer

from bigrade.cli.arguments import load_course
from bigrade.models.errors import ValidationError

app = typer.Typer()


@app.command("hub")
def run_hub(
    context: typer.Context,
    demo: Annotated[
        bool, typer.Option("--demo", help="Try the three roles alone, on a scratch copy.")
    ] = False,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="On loopback. 0 takes a free one.")
    ] = 8000,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="More JupyterHub settings, such as TLS.",
        ),
    ] = None,
    passwords: Annotated[
        bool, typer.Option("--passwords", help="Only print each member's password, as CSV.")
    ] = False,
    students: Annotated[
        int, typer.Option(metavar="N", min=1, max=10_000, help="The size of the demo's class.")
    ] = 24,
) -> None:
    """Run JupyterHub with the course on it."""
    import csv
    import sys

    from bigrade.course.settings import CONFIG_FILE_NAME
    from bigrade.hub import launch

    if demo and (config or passwords):
        raise ValidationError("--demo takes neither --config nor --passwords.")
    if demo:
        source = load_course(context) if context.obj or Path(CONFIG_FILE_NAME).exists() else None
        launch.run_demo_hub(source, port, students, typer.echo)
    elif passwords:
        rows = launch.issue_member_passwords(load_course(context)).items()
        csv.writer(sys.stdout, lineterminator="\n").writerows([("login", "password"), *rows])
    else:
        launch.run_hub(load_course(context), port, config, typer.echo)
