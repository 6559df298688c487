"""The `qtrpca` command. A subcommand's module loads only when that subcommand is named."""

from importlib import import_module

import click

from napari_qtrpca.errors import InputError

SUBCOMMANDS = {
    "recover": "Split files into their low-rank and sparse parts.",
    "unmix": "Turn a spectral stack into one map for each dye.",
    "info": "Show what is understood of a file, and what a run would do.",
    "methods": "Print a run's methods paragraph, with its citations.",
    "figure": "Draw a one-page figure of a file before and after.",
    "demo": "Recover a sample stack, and report the gain.",
    "reproduce": "Run an experiment from one of the two papers.",
}


class Subcommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"napari_qtrpca.cli.{cmd_name}").command if cmd_name in SUBCOMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUBCOMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(" ".join(str(error).split())) from None


@click.group(cls=Subcommands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="napari-qtrpca")
def main() -> None:
    """Split noisy, quantized, corrupted image stacks into their clean part and their outliers."""
