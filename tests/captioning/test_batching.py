"""`caption` with a tiny model, in batches of any size. One image at a time is the oracle."""

import tempfile

import pytest
import torch
import transformers as hf

import tellapart
from tellapart import ModelError
from tellapart.captioning.backends import prefix_cached, vision
from tellapart.data.images import load_image

JOBS = (prefix_cached, "WRITING"), (prefix_cached, "ANSWERING"), (vision, "ENCODING")


@pytest.fixture
def photos(scenes, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for n, file in enumerate(sorted(scenes.glob("*.png"))[:4]):
        load_image(file).resize((40 + 9 * n, 90 - 7 * n)).save(folder / f"{n}.png")
    return folder


@pytest.fixture
def caption(photos, tiny, tmp_path, monkeypatch):
    """Gives the candidates and verdicts, and the rows of each call of the tower and the decoder."""
    titles = tmp_path / "titles.csv"
    titles.write_text("file_name,title\n" + "".join(f"{n}.png,{'mug ' * n}\n" for n in range(4)))
    monkeypatch.setattr(prefix_cached, "MOST_PADDING", 1000)  # as on a GPU
    forwards = {kind: kind.forward for kind in (hf.CLIPVisionModel, hf.LlamaModel)}

    def run(size, fitting=1000, cache=None):
        monkeypatch.setenv("TELLAPART_CACHE", cache or tempfile.mkdtemp(dir=tmp_path))
        for module, name in JOBS:
            monkeypatch.setattr(module, name, getattr(module, name)._replace(on_cpu=size))
        calls = {kind: [] for kind in forwards}

        def forward(model, *pixels, **named):
            calls[type(model)].append(rows := len(pixels[0] if pixels else named["inputs_embeds"]))
            if rows > fitting:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return forwards[type(model)](model, *pixels, **named)

        for kind in forwards:
            monkeypatch.setattr(kind, "forward", forward)
        options = {"listener": tiny("siglip"), "max_words": 3, "context": titles}
        captions = tellapart.caption(photos, tiny("llava"), **options)
        verdicts = list(map(str, captions.verdicts.values()))
        return (captions.candidates, verdicts), *calls.values()

    return run


def test_batches_change_no_caption_and_take_far_fewer_calls(caption):
    alone, tower_alone, decoder_alone = caption(1)
    together, tower, decoder = caption(64)
    assert together == alone
    assert len({own[0] for own in alone[0].values()}) > 2
    assert (tower_alone, tower) == ([1] * 4, [4])
    assert len(decoder) < len(decoder_alone) / 3


def test_too_little_memory_changes_no_caption_and_is_not_met_again_and_again(caption):
    cramped, tower, decoder = caption(64, fitting=2)
    assert cramped == caption(64)[0]
    assert tower == [4, 2, 2]
    assert 0 < sum(rows > 2 for rows in decoder) < 8


def test_memory_for_no_image_is_a_clear_error(caption):
    with pytest.raises(ModelError, match=r"not enough memory for \d\.png, even alone"):
        caption(64, fitting=0)


def test_a_bad_image_leaves_the_work_on_its_batch_in_the_cache(caption, tmp_path, monkeypatch):
    cache = str(tmp_path / "kept")
    with monkeypatch.context() as patch:
        patch.setattr(vision, "model_input", lambda p: 1 / 0 if p.stem == "2" else load_image(p))
        with pytest.raises(ModelError, match=r"(?s)ZeroDivisionError.*working on 2\.png"):
            caption(64, cache=cache)
    assert caption(64, cache=cache)[1] == [1]
