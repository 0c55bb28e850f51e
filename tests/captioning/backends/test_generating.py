"""Each family through `caption`, against its own `generate` as its documentation calls it."""

import json
import shutil
from functools import cache
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
import transformers as hf
from PIL import Image
from tokenizers import SentencePieceBPETokenizer

import tellapart
from tellapart import ConfigError, DependencyError, ModelError, TellapartWarning
from tellapart.captioning import candidates
from tellapart.captioning.backends import generating
from tellapart.captioning.backends.chat import Question, Request
from tellapart.captioning.backends.generating import GeneratingModel
from tellapart.core.config import PROMPT
from tellapart.data.images import load_image
from tellapart.models.features.images import image_keys
from tellapart.models.pretrained import language
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import Prompt, VisionLanguageModel
from tests import tiny_families, tiny_models

pytestmark = pytest.mark.usefixtures("empty_cache")

# What each is asked by default, and for the prompt "a red".
CAPTIONING = {
    "blip": (None, "a red"),
    "blip2": (None, "a red"),
    "florence2": ("<CAPTION>", "a red"),
    "git": (None, "a red"),
    "instructblip": ("A short image description:", "a red"),
    "instructblip_t5": ("A short image description:", "a red"),
    "paligemma": ("<image>caption en", "<image>a red"),
    "pix2struct": (None, "a red"),
    "vit_gpt2": (None, "a red"),
}
CHAT = [
    *("qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_5", "gemma3"),
    *("llava_next", "llava_onevision", "internvl", "smolvlm2"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return cache(lambda family: tiny_families.save(family, tmp_path_factory.mktemp(family)))


@pytest.fixture
def photos(scenes, tmp_path):
    (tmp_path / "photos").mkdir()
    for name, file in zip("ab", sorted(scenes.glob("*.png")), strict=False):
        shutil.copy(file, tmp_path / "photos" / f"{name}.png")
    return tmp_path / "photos"


@pytest.fixture
def opened(photos):
    def run(model, **options):
        paths = {path.stem: path for path in sorted(photos.iterdir())}
        pretrained = VisionLanguageModel(ModelRef.find(str(model)), torch.device("cpu"))
        return GeneratingModel(pretrained, paths, image_keys(paths), **options)

    return run


@pytest.fixture
def caption(photos, tiny):
    def run(model, **options):
        options = {"listener": tiny("siglip"), "max_words": 3, "distinct": 0} | options
        return tellapart.caption(photos, model, **options)

    return run


def changed(model, tmp_path, **files):
    """A copy of the model, with another ``template`` or more in its JSON files."""
    copy = Path(shutil.copytree(model, tmp_path / "changed"))
    if template := files.pop("template", None):
        (copy / "chat_template.jinja").write_text(template)
    for name, more in files.items():
        path = copy / f"{name}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | more))
    return copy


def written(model, *requests):
    return [text for batch in model.write(requests) for (text,) in batch.values()]


def own_caption(family, model, picture, text):
    tokenizer, processor = model.processor.tokenizer, model.processor
    if family in ("git", "vit_gpt2", "pix2struct") and text:
        tokens = torch.tensor(
            [[int(family != "pix2struct"), *tokenizer.encode(text, add_special_tokens=False)]]
        )
        inputs = processor(images=picture, return_tensors="pt")
        inputs["input_ids" if family == "git" else "decoder_input_ids"] = tokens
    else:
        inputs = processor(images=picture, text=text, return_tensors="pt")
    inputs.pop("labels", None)
    tokens = model.model.generate(**inputs, max_new_tokens=5, use_cache=family != "git")[0]
    if family in ("blip2", "instructblip", "paligemma") and text:
        tokens = tokens[inputs["input_ids"].shape[1] :]
    return tokenizer.decode(tokens, skip_special_tokens=True)


@pytest.mark.parametrize("family", CAPTIONING)
def test_a_model_without_a_template_gets_its_usual_prompt_or_the_users(family, folder, opened):
    model, texts = opened(folder(family)), []
    for prompt, text in zip((None, "a red"), CAPTIONING[family], strict=True):
        asked = GeneratingModel(model.pretrained, model.paths, model.keys, prompt=prompt)
        for image, path in model.paths.items():
            texts += written(asked, Request(image, prompt or PROMPT, 5))
            assert texts[-1] == own_caption(family, model.pretrained, load_image(path), text)
    assert texts[:2] != texts[2:]
    assert not model.answers


@pytest.mark.parametrize("family", CHAT)
def test_a_chat_model_writes_and_answers_as_its_own_template_has_it(family, folder, opened):
    model = opened(folder(family))
    pretrained, picture = model.pretrained, load_image(model.paths["a"])
    content = [{"type": "image", "image": picture}, {"type": "text", "text": PROMPT}]
    inputs = pretrained.processor.apply_chat_template(
        [{"role": "user", "content": content}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )
    tokens = pretrained.model.generate(**inputs, max_new_tokens=5)[0, len(inputs["input_ids"][0]) :]
    expected = pretrained.processor.decode(tokens, skip_special_tokens=True)
    assert written(model, Request("a", PROMPT, 5)) == [expected]
    odds = pretrained.yes_log_odds([Prompt(load_image(p), "A mug?") for p in model.paths.values()])
    assert odds[0] != pytest.approx(odds[1], abs=1e-4)


@pytest.mark.parametrize("family", [*CAPTIONING, *CHAT])
def test_a_batch_of_any_sizes_and_lengths_is_one_call_and_gives_what_each_does_alone(
    family, folder, opened, photos, monkeypatch
):
    load_image(photos / "b.png").resize((40, 90)).save(photos / "b.png")
    monkeypatch.setattr(generating, "ASKING", generating.ASKING._replace(on_cpu=2))
    model = opened(folder(family), prompt="a red")
    generate = Mock(wraps=model.pretrained.model.generate)
    monkeypatch.setattr(model.pretrained.model, "generate", generate)
    for draw in 0, 1:
        requests = [Request("a", PROMPT, 4, draw), Request("b", "A mug?", 4, draw)]
        alone = [text for request in requests for text in written(model, request)]
        generate.reset_mock()
        assert (written(model, *requests), generate.call_count) == (alone, 1)
    if family in CHAT:
        questions = [Question("a", "Is there a red mug?"), Question("b", "A mug?")]
        (together,) = model.answer(questions)
        for one in questions:
            assert next(model.answer([one]))[one] == pytest.approx(together[one], abs=1e-3)


def test_a_repetition_penalty_does_not_count_padding(folder, opened, tmp_path):
    usual = opened(folder("llava_next")).pretrained
    inputs = usual.inputs(load_image(opened(folder("llava_next")).paths["a"]), "A mug?")
    likeliest = usual.model.generate(**inputs, max_new_tokens=1)[0, -1].item()
    assert likeliest not in inputs["input_ids"]
    penalty = {"repetition_penalty": 100.0}
    model = opened(changed(folder("llava_next"), tmp_path, generation_config=penalty))
    words = model.pretrained.processor.tokenizer
    words.pad_token_id = likeliest
    short, long = Request("a", "A mug?", 1), Request("a", PROMPT, 1)
    assert written(model, short, long)[:1] == written(model, short)


def test_files_of_older_and_newer_layouts_load(folder, opened, tmp_path):
    video = {"video_processor": {"video_processor_type": "Qwen3VLVideoProcessor"}}
    newer = changed(folder("qwen3_vl"), tmp_path / "newer", processor_config=video)
    older = changed(folder("vit_gpt2"), tmp_path / "older")
    settings = {"feature_extractor_type": "ViTFeatureExtractor", "size": 32}
    (older / "preprocessor_config.json").write_text(json.dumps(settings))
    (older / "generation_config.json").unlink()
    request = Request("a", PROMPT, 5)
    for family, copy in ("qwen3_vl", newer), ("vit_gpt2", older):
        assert written(opened(copy), request) == written(opened(folder(family)), request)


def test_each_prompt_has_its_own_cached_captions(folder, caption):
    usual = caption(folder("florence2"))
    assert caption(folder("florence2"), prompt=PROMPT) != usual
    assert caption(folder("florence2"), prompt="<CAPTION>") == usual


def test_a_long_description_has_its_own_task(folder, opened):
    long = Request("a", "Describe this photo in detail.", 5, one_sentence=False)
    tasked = opened(folder("florence2"), prompt="<MORE_DETAILED_CAPTION>")
    assert written(opened(folder("florence2")), long) == written(tasked, Request("a", "", 5))


def test_beams_in_the_models_config_leave_samples_as_they_were(folder, opened, tmp_path):
    beams = {"num_beams": 3, "num_return_sequences": 2, "return_dict_in_generate": True}
    model = opened(changed(folder("git"), tmp_path, generation_config=beams))
    plain, *samples = written(model, *(Request("a", PROMPT, 5, draw) for draw in range(4)))
    assert samples == written(
        opened(folder("git")), *(Request("a", PROMPT, 5, d) for d in (1, 2, 3))
    )
    assert len({plain, *samples}) > 2


def spy(monkeypatch, kind, reply=None):
    """Note each row that `generate` is given. ``reply`` replaces it, from tokens to tokens."""
    calls, generate = [], kind.generate

    def noted(self, **given):
        rows = given["input_ids"].tolist()
        calls.extend(rows)
        if reply is None:
            return generate(self, **given)
        said = [torch.tensor(row + reply(row)[: given["max_new_tokens"]]) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(said, batch_first=True)

    monkeypatch.setattr(kind, "generate", noted)
    return calls


def test_a_picture_is_scaled_down_and_never_up(folder, caption, photos, monkeypatch):
    calls = spy(monkeypatch, hf.Qwen2VLForConditionalGeneration, lambda _: [40, 2])
    Image.new("RGB", (4032, 2016)).save(photos / "a.png", "JPEG")
    load_image(photos / "b.png").resize((112, 56)).save(photos / "b.png")
    for max_side in None, 280, 280:
        caption(folder("qwen2_vl"), max_side=max_side)
    # A token stands for 28 x 28 pixels. The last call finds its captions in the cache.
    assert [tokens.count(4) for tokens in calls] == [37 * 18, 4 * 2, 10 * 5, 4 * 2]


def test_a_model_of_one_size_refuses_another(tiny, caption):
    with pytest.raises(ConfigError, match="--max-side does not apply"):
        caption(tiny("llava"), max_side=200)


@pytest.mark.parametrize("is_prefix_cached", [True, False])
def test_each_precision_is_computed_once_and_in_its_own_type(
    is_prefix_cached, tiny, folder, caption, monkeypatch
):
    model, types = tiny("llava") if is_prefix_cached else folder("qwen2_vl"), []
    load = ModelRef.load_model

    def noted(source, *how):
        loaded = load(source, *how)
        types.extend([loaded.dtype] * loaded.can_generate())
        return loaded

    monkeypatch.setattr(ModelRef, "load_model", noted)
    used = []
    for precision in "float32", "bfloat16", "float32":
        caption(model, precision=precision)
        used.append(set(types))
        types.clear()
    assert used == [{torch.float32}, {torch.bfloat16}, set()]


@pytest.mark.parametrize(("family", "precision"), [("gemma3", "float32"), ("qwen2_vl", "float16")])
def test_an_older_gpu_gets_float16_unless_the_model_overflows(
    family, precision, folder, monkeypatch
):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    source = ModelRef.find(folder(family))
    assert language.captioning_precision(source, "auto", torch.device("cuda")) == precision


def test_an_unknown_precision_is_refused(tiny, caption):
    with pytest.raises(ConfigError, match="no precision 'int4'"):
        caption(tiny("llava"), precision="int4")


def test_captions_from_before_a_mend_are_not_reused(folder, caption, monkeypatch):
    calls = spy(monkeypatch, hf.Qwen2VLForConditionalGeneration, lambda _: [40, 2])
    caption(folder("qwen2_vl"))
    monkeypatch.setattr(generating, "VERSION", generating.VERSION + 1)
    caption(folder("qwen2_vl"))
    assert len(calls) == 4


THINKING = "The user wants a caption. " * 5
SWITCHED = "{% if enable_thinking is false %}<think></think>{% else %}<think>{% endif %}"


@pytest.fixture
def thinker(tiny, tmp_path, monkeypatch):
    """A LLaVA that reasons until that is closed. Its tags are special tokens."""

    def make(start, reasoning=THINKING + "</think>"):
        template = tiny_models.TEMPLATE.replace("Assistant:", "Assistant:" + start)
        model = changed(tiny("llava"), tmp_path, template=template)
        words = hf.AutoTokenizer.from_pretrained(model)
        words.add_tokens(["<think>", "</think>"], special_tokens=True)
        words.save_pretrained(model)

        def reply(tokens):
            asked = words.decode(tokens)
            thought = (
                "" if "</think>" in asked else "<think>" * ("<think>" not in asked) + reasoning
            )
            return words.encode(thought + "A red mug.<eos>")

        return model, words, spy(monkeypatch, hf.LlavaForConditionalGeneration, reply)

    return make


@pytest.mark.parametrize(("start", "passes"), [(SWITCHED, 1), ("<think>\n", 1), ("", 2)])
def test_reasoning_is_no_part_of_a_caption(start, passes, thinker, caption):
    model, words, calls = thinker(start)
    assert caption(model) == {"a.png": "A red mug.", "b.png": "A red mug."}
    assert len(calls) == 2 * passes
    assert words.decode(calls[0]).endswith("</think>") == (start == SWITCHED)


def test_endless_reasoning_is_closed(thinker, caption, monkeypatch):
    monkeypatch.setattr(language, "MOST_REASONING", 20)
    model, words, calls = thinker("<think>", THINKING * 9)
    assert caption(model)["a.png"] == "A red mug."
    assert words.decode(calls[-1]).endswith("\n</think>\n\n")


def test_a_question_is_not_answered_by_the_first_word_of_reasoning(thinker, opened):
    model, _, _ = thinker("<think>")
    assert opened(model).pretrained.chat("A mug?").endswith("<think>\n</think>\n\n")


def test_a_continuation_keeps_its_first_space(folder, opened, monkeypatch):
    pieces = SentencePieceBPETokenizer()
    pieces.train_from_iterator(
        [tiny_models.TEXT] * 2, special_tokens=["<unk>"], show_progress=False
    )
    words = hf.PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer)
    model = opened(folder("llava_next"))
    asked = {"input_ids": torch.tensor([words.encode("A mug with")])}
    monkeypatch.setattr(model.pretrained, "_inputs", lambda *_: asked)
    model.pretrained.processor.tokenizer = words
    spy(monkeypatch, hf.LlavaNextForConditionalGeneration, lambda _: words.encode("a lemon"))
    assert written(model, Request("a", PROMPT, 5, opening="A mug with")) == ["A mug with a lemon"]


def test_noise_is_not_taken_for_answers(folder, caption, monkeypatch):
    monkeypatch.setattr(candidates, "SAMPLES", 0)
    with pytest.warns(TellapartWarning, match="could not tell a red square"):
        captions = caption(folder("smolvlm2"), distinct=0.5, max_words=1)
    assert None not in {verdict.confidence for verdict in captions.verdicts.values()}


def test_a_model_that_answers_by_the_picture_is_asked(folder, opened, monkeypatch):
    def by_colour(picture, question, _):
        red, _, blue = picture.getpixel((picture.width // 2, picture.height // 2))
        return 5.0 + 3 * (("red" in question) == (red > blue))  # it leans to yes

    monkeypatch.setattr(
        VisionLanguageModel, "yes_log_odds", lambda _, asked: [by_colour(*one) for one in asked]
    )
    assert opened(folder("qwen2_vl")).answers
    again = opened(folder("qwen2_vl"))
    assert again.answers
    assert "model" not in vars(again.pretrained)


def test_a_failure_names_the_model_and_the_picture(folder, caption, photos, monkeypatch):
    Image.new("RGB", (900, 3)).save(photos / "b.png")
    with pytest.raises(ModelError, match=r"(?s)qwen2_vl\d* failed, .*aspect ratio.*on b\.png"):
        caption(folder("qwen2_vl"))
    (photos / "b.png").unlink()
    calls = spy(monkeypatch, hf.Qwen2VLForConditionalGeneration)
    assert (list(caption(folder("qwen2_vl"))), calls) == (["a.png"], [])  # it was in that batch
    spy(monkeypatch, hf.LlavaNextForConditionalGeneration, lambda _: 1 / 0)
    with pytest.raises(ModelError, match=r"llava_next\d* failed, with ZeroDivisionError"):
        caption(folder("llava_next"))


@pytest.mark.parametrize("family", ["llava", "idefics3"])
def test_a_broken_template_names_the_model(family, tiny, caption, tmp_path):
    with pytest.raises(ModelError, match="changed failed, with TemplateSyntaxError"):
        caption(changed(tiny(family), tmp_path, template="{% if %}"))


def test_a_processor_that_does_not_fit_its_model_names_it(tiny, caption, tmp_path):
    with pytest.raises(ModelError, match="changed failed, with RuntimeError"):
        caption(changed(tiny("llava"), tmp_path, processor_config={"patch_size": 4}))


def test_a_base_model_is_refused_by_its_family(folder, caption, tmp_path):
    base = changed(folder("gemma3"), tmp_path)
    (base / "chat_template.jinja").unlink()
    with pytest.raises(ModelError, match=r"no chat template, .* family, gemma3"):
        caption(base)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "moondream1", "auto_map": {}}, "its own code"),
        ({"model_type": "florence2", "auto_map": {}}, "florence-community"),
        ({"model_type": "vision-encoder-decoder", "decoder": {"model_type": "trocr"}}, "transcr"),
        ({"model_type": "blip", "architectures": ["BlipForQuestionAnswering"]}, "only answers"),
    ],
)
def test_what_cannot_caption_is_refused_by_name(config, cause, caption, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match=rf"\({config['model_type']}\) cannot write .*{cause}"):
        caption(tmp_path)


@pytest.mark.skipif(hf.utils.is_torchvision_available(), reason="needs its absence")
@pytest.mark.parametrize("family", ["mistral3", "llama4", "lfm2_vl"])
def test_a_family_that_needs_torchvision_says_so(family, caption, tmp_path):
    tiny_models.tokenizer().save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": family}))
    (tmp_path / "preprocessor_config.json").write_text("{}")
    with pytest.raises(DependencyError, match=r"(?i)torchvision"):
        caption(tmp_path)
