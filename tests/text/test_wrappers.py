import pytest

from tellapart.text.wrappers import end_of_reasoning, has_wrappers, without_wrappers


@pytest.mark.parametrize(
    "text",
    [
        "<think>Is it <answer>a cup</answer>?\nNo.</think>\n\nA red mug.",
        "The prompt opened the tag.</think>A red mug.",
        "<THINK>Hm.</THINK> So: <answer>A red mug.</answer> Done!",
        "<answer><caption>A red mug.</caption></answer>",
        "<caption>A red mug.",
        "A red mug.</caption>",
        "A red mug.<think>And I was cut sh",
        "<start> A red mug. <end> <pad> <pad>",
        "<s>A red mug.<|im_end|>",
        "[THINK]Hm.[/THINK]A red mug.",
        "◁think▷Hm.◁/think▷A red mug.",
        "<|channel>thought\nHm.<channel|>A red mug.",
    ],
)
def test_only_the_caption_is_left(text):
    assert has_wrappers(text)
    assert without_wrappers(text) == "A red mug."


@pytest.mark.parametrize("text", ["a <unk> on a  desk", "a sign says 2 < 3 > 1", "the end"])
def test_other_text_is_untouched(text):
    assert not has_wrappers(text)
    assert without_wrappers(text) == text


@pytest.mark.parametrize(
    ("text", "end"),
    [("<think>Hm", "</think>"), ("[THINK]", "[/THINK]"), ("<think></think>A", ""), ("A mug", "")],
)
def test_reasoning_that_is_still_open_is_closed_in_its_own_way(text, end):
    assert end_of_reasoning(text) == end
