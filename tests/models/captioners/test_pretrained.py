import pytest
import torch

from tellapart.core.config import PROMPT, SMOLVLM
from tellapart.data.images import load_image
from tellapart.models.captioners.pretrained import LoraCaptioner
from tellapart.models.decoding.search import beam
from tellapart.models.features.encoders import EncoderSpec
from tellapart.models.features.images import encode_images
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import PREFIX_CACHED_FAMILIES, VisionLanguageModel
from tellapart.text.vocabulary import END, FIRST_WORD

CPU = torch.device("cpu")
each_family = pytest.mark.parametrize("family", PREFIX_CACHED_FAMILIES)


def opened(name, files):
    pretrained = VisionLanguageModel(ModelRef.find(name), CPU)
    features = encode_images({f.name: f for f in files}, EncoderSpec.find(name, 4), CPU)
    captioner = LoraCaptioner(pretrained, PROMPT)
    return pretrained, captioner, captioner.encode(features.batch(range(len(files))))


def plain_and_generated(name, files, tokens):
    pretrained, captioner, memory = opened(name, files)
    plain = map(captioner.codec.decode, beam(captioner, memory, 1, tokens).tokens[:, 0].tolist())
    own = []
    for file in files:
        inputs = pretrained.inputs(load_image(file), PROMPT)
        output = pretrained.model.generate(**inputs, max_new_tokens=tokens, do_sample=False)
        reply = output[0, inputs["input_ids"].shape[1] :]
        own.append(pretrained.processor.tokenizer.decode(reply, skip_special_tokens=True))
    return list(plain), [text.strip() for text in own]


@pytest.fixture
def files(scenes):
    return sorted(scenes.glob("*.png"))[:4]


@each_family
def test_plain_decoding_equals_generate(family, tiny, files):
    plain, generated = plain_and_generated(tiny(family), files, 30)
    assert plain == generated
    assert len(set(plain)) > 1  # or the image would not have been read


@pytest.mark.slow
def test_smolvlm_decodes_as_its_generate_does(hub_model, files):
    plain, generated = plain_and_generated(hub_model(SMOLVLM), files[:1], 40)
    assert plain == generated
    assert len(plain[0].split()) > 3


@each_family
def test_teacher_forcing_equals_the_models_own_forward_pass(family, tiny, files):
    pretrained, captioner, memory = opened(tiny(family), files[:2])
    texts = ["A red mug.", "a blue vase with a lemon"]
    spelled = [captioner.codec.encode(text, 30) for text in texts]
    tokens = torch.tensor([row + [END] * (30 - len(row)) for row in spelled]).expand(2, -1, -1)
    mask = (torch.arange(30) < torch.tensor([[len(row)] for row in spelled])).expand(2, -1, -1)
    ours = captioner.log_probs(memory, tokens, mask)
    for image, caption in (0, 1), (1, 0):
        chat, picture = pretrained.chat(PROMPT, texts[caption]), load_image(files[image])
        inputs = pretrained.processor(images=[picture], text=[chat], return_tensors="pt")
        count = len(spelled[caption])
        answer = inputs["input_ids"][0, -count:]
        assert (answer[:-1] + FIRST_WORD).tolist() == spelled[caption][:-1]
        theirs = pretrained.model(**inputs).logits[0, -count - 1 : -1].log_softmax(-1)
        expected = theirs.gather(1, answer[:, None])[:, 0]
        torch.testing.assert_close(ours[image, caption, :count], expected, atol=1e-3, rtol=0)


@each_family
def test_a_beams_scores_are_those_of_teacher_forcing(family, tiny, files):
    _, captioner, memory = opened(tiny(family), files[:2])
    found = beam(captioner, memory, 3, 6)
    forced = captioner.log_probs(memory, found.tokens, found.mask, as_generated=True)
    torch.testing.assert_close(forced.sum(-1), found.log_probs, atol=1e-3, rtol=0)
