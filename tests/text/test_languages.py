import pytest

from tellapart.text.languages import first_sentences, is_still_english, within
from tellapart.text.sentences import first_sentence, has_whole_sentence

ENGLISH = "A red mug on a table with a laptop."
SENTENCES = [
    "Eine Frau, die die Tasse z. B. im 3. Stock an",
    "Une tasse rouge sur une table\u00a0: « Bonjour. Merci » est écrit.",
    "Een rode mok is in de keuken of op a tafel.",
    "Una tazza in cucina a destra.",
    "Красная кружка на ул. Ленина.",
    "桌子上有一个3.5英寸的红色杯子。",
    "「止まれ。」と書かれた赤いマグ。",
    "테이블 위에 빨간 머그잔이 있다.",
    "मेज़ पर एक लाल मग है।",
    "كوب أحمر على الطاولة.",
    "یہ سرخ مگ ہے۔",
    "می\u200cخواهد لیوان قرمز را بردارد.",
    "แก้วสีแดง วางอยู่บนโต๊ะ",
    "წითელი ჭიქა მაგიდაზე.",
    "istasyonda bir kupa.",
]


@pytest.mark.parametrize("text", SENTENCES)
def test_a_sentence_comes_through_unchanged(text):
    assert first_sentences(f"Here it is:\n\n{text}\n\nNote: done.", 1) == text
    assert not is_still_english(text, ENGLISH)


@pytest.mark.parametrize("text", [text for text in SENTENCES if text[-1] in ".。।۔"])
def test_the_second_sentence_goes(text):
    assert first_sentences(f"{text} Zwei Tassen. Drei Tassen.", 1) == text
    assert first_sentences(f"{text} Zwei Tassen. Drei Tassen.", 2) == f"{text} Zwei Tassen."


@pytest.mark.parametrize("text", ["मेज़ पर एक लाल मग है।", "یہ سرخ مگ ہے۔", "წითელი ჭიქა."])
def test_a_draft_in_another_script_keeps_its_own_stop_and_case(text):
    assert has_whole_sentence(f"{text} {text}")
    assert first_sentence(f"{text} {text}") == text


def test_quotes_around_it_all_go():
    assert first_sentences("„Eine rote Tasse.“", 1) == "Eine rote Tasse."


@pytest.mark.parametrize(
    ("text", "most", "cut"),
    [
        ("Eine rote Tasse, die auf dem Tisch steht.", 5, "Eine rote Tasse."),
        ("मेज़ पर एक लाल मग, और किताब है।", 6, "मेज़ पर एक लाल मग।"),
        ("rote Tasse, Tisch, blauer Hut", 4, "rote Tasse, Tisch"),
        ("แก้ว สีแดง วางอยู่ บนโต๊ะ", 2, "แก้ว สีแดง วางอยู่ บนโต๊ะ"),
        ("一个 Coca Cola 杯子在桌子上。", 2, "一个 Coca Cola 杯子在桌子上。"),
    ],
)
def test_words_are_counted_only_where_spaces_part_them(text, most, cut):
    assert within(text, most) == cut


@pytest.mark.parametrize(
    "text", [ENGLISH, "red mug, table", "The cup is crimson.", "A dog sits on a bench."]
)
def test_english_is_noticed(text):
    assert is_still_english(text, ENGLISH)


def test_english_that_is_only_quoted_is_not():
    assert not is_still_english('Ein Schild mit "The End".', 'A sign with "The End".')
