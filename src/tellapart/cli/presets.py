from typing import Annotated

from typer import Argument


def presets(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The preset to print.")] = None,
) -> None:
    """List the recipes, or print all settings of one as TOML.

    \b
    tellapart presets
    tellapart presets updown-scst-dcr > recipe.toml
    """
    from tellapart.workflows import presets as workflow

    if name is None:
        for preset, description in workflow.presets().items():
            print(f"{preset:22}{description}")
    else:
        print(workflow.preset_toml(name), end="")
