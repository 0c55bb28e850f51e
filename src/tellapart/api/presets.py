"""`tellapart presets`: the built-in recipes."""

import tomli_w

from tellapart.core.config.recipe import Recipe, preset_descriptions

EXAMPLE_IMAGES, EXAMPLE_CAPTIONS, EXAMPLE_WORDS = 6_000, 30_000, 17


def presets() -> dict[str, str]:
    """Each preset's name and what it is."""
    return preset_descriptions()


def preset_toml(name: str) -> str:
    """Every setting of a preset, as a file that ``config=`` and ``--config`` take."""
    config = Recipe.load(name).fitted_to(EXAMPLE_IMAGES, [EXAMPLE_WORDS] * EXAMPLE_CAPTIONS)
    head = f"# {preset_descriptions().get(name, name)}\n"
    if config.fit_to_data:
        head += (
            f"# Shown as fitted to {EXAMPLE_IMAGES:,} training images. In a config file, "
            "a setting that is given stays as given;\n# delete a line to have it fitted.\n"
        )
    return f"{head}extends = []\n{tomli_w.dumps(config.model_dump())}"
