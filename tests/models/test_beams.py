from dataclasses import replace

import pytest

from tellapart.core.config.recipe import Recipe
from tellapart.core.config.schema import DecodingConfig
from tellapart.data import read_dataset
from tellapart.models.beams import CONTRASTS, BeamSpeaker, beam_captions
from tellapart.training.job import opened_job
from tests.recipes import quick

BEAM = 2


@pytest.fixture(scope="module")
def trained(scenes, tmp_path_factory):
    recipe = Recipe.load("transformer", overrides=quick(epochs=3, stages=["xe"]))
    with opened_job(
        read_dataset(scenes), tmp_path_factory.mktemp("model"), recipe, None, "cpu"
    ) as job:
        return job.train("model", job.data.config)[0], job.data.features_of("test")


def decoding_with(model, **settings):
    decoding = DecodingConfig(beam=BEAM, **settings)
    return replace(model, config=model.config.model_copy(update={"decoding": decoding}))


@pytest.mark.parametrize(
    ("wide_beam", "contrast", "varied", "further_searches"),
    [
        (6, False, True, [(6, 0)]),
        (0, True, True, [(BEAM, strength) for strength in CONTRASTS]),
        (6, True, True, [(6, 0), *((BEAM, strength) for strength in CONTRASTS)]),
        (0, False, True, []),
        (6, True, False, []),
    ],
)
def test_the_candidates_are_the_plain_beam_and_then_what_the_settings_add(
    wide_beam, contrast, varied, further_searches, trained
):
    model, features = trained
    model = decoding_with(model, wide_beam=wide_beam, contrast=contrast)
    images = list(features.keys)
    look_alikes = {image: [images[place - 1]] for place, image in enumerate(images)}
    plain, *further = (
        beam_captions([model], [features], width, look_alikes, strength)
        for width, strength in [(BEAM, 0), *further_searches]
    )
    candidates = BeamSpeaker([model], [features], BEAM).candidates(look_alikes, varied)
    for image, own in candidates.items():
        assert own[:BEAM] == plain[image]
        assert sorted(own) == sorted(set(plain[image]).union(*(beam[image] for beam in further)))
    assert any(len(own) > BEAM for own in candidates.values()) == bool(further_searches)


@pytest.mark.parametrize(("asked", "varied"), [(True, True), (True, False), (False, True)])
def test_reranking_drops_stutters_if_asked_but_leaves_no_image_without_a_caption(
    asked, varied, trained, monkeypatch
):
    fluent = ["a brown dog and a white dog are playing", "ein hund spielt mit einem hund"]
    clumsy = ["a boy and a white dog are playing with a white dog", "two two dogs are playing"]
    beams = {"mixed": [*clumsy, *fluent], "hopeless": clumsy}
    monkeypatch.setattr("tellapart.models.beams.beam_captions", lambda *_: beams)
    model, features = trained
    speaker = BeamSpeaker([decoding_with(model, drop_stutters=asked)], [features], BEAM)
    expected = beams | {"mixed": fluent} if asked and varied else beams
    assert speaker.candidates(dict.fromkeys(beams, ()), varied) == expected


@pytest.mark.parametrize("contrast", [0, 1])
def test_a_guide_pleases_the_listener_and_needs_no_other_picture(contrast, trained):
    model, features = trained
    images = list(features.keys)
    look_alikes = {image: [images[place - 1]] for place, image in enumerate(images)}
    plain, guided = (
        beam_captions([model], [features], BEAM, look_alikes, contrast, guide) for guide in (0, 30)
    )
    targets, words = model.listener.embed_images(features), model.listener.word_directions()

    def heard(beams):
        said = (set(model.codec.encode(beams[image][0], 99)) for image in images)
        return sum(words[list(own)].sum(0) @ one for own, one in zip(said, targets, strict=True))

    assert heard(guided) > heard(plain)
    last = {images[-1]: look_alikes[images[-1]] if contrast else []}
    assert beam_captions([model], [features], BEAM, last, contrast, 30).items() <= guided.items()
