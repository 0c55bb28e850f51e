import pytest
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

import tellapart
from tellapart.scoring.metrics.java.tokenizer import tokenized_by_the_jar


def test_it_gives_pycocoevalcaps_words_and_no_line_break_shifts_a_caption(java):
    texts = [
        "",
        "Sgt. Pepper's café\r\nin Calif. (gimme!)",
        "...",
        "A\u2028mug\x0band\x85a cup",
        "",
    ]
    clean = {row: [{"caption": " ".join(text.split())}] for row, text in enumerate(texts[:-1])}
    expected = [line.split() for (line,) in PTBTokenizer().tokenize(clean).values()]
    assert tokenized_by_the_jar(texts) == [*expected, []]
    assert expected[1] != tellapart.tokenize(texts[1])


def test_the_signature_names_it_and_our_idf_table_serves(java):
    references, said = [["Sgt. Pepper"], ["a mug"]], ["sgt Pepper", "a mug"]
    options = {"metrics": "cider", "idf": tellapart.idf_table(references)}
    ours = tellapart.score(references, said, **options)
    jars = tellapart.score(references, said, tokenizer="ptb-java", **options)
    assert jars.signature == ours.signature.replace("tok:ptb|", "tok:ptb-java|")
    assert jars["cider"] < ours["cider"]


def test_without_java_it_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(tellapart.DependencyError, match="ptb-java needs Java"):
        tellapart.score([["a"], ["b"]], ["a", "b"], tokenizer="ptb-java")
