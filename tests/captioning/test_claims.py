import pytest

from tellapart.captioning.claims import Kind, Wording


@pytest.mark.parametrize(
    ("text", "questions"),
    [
        (
            "An old man in a red hat is feeding his horses in front of a barn.",
            "an old man|a red hat|horses|a man feeding horses|a barn",
        ),
        ("Two owls sit on a branch in the background.", "two owls|a branch"),
        ("A girl holds her umbrella.", "a girl|an umbrella|a girl that holds an umbrella"),
        ("A door that is green.", "a door|a door that is green"),
        ("The door is green.", "a door|a door that is green"),
        ('A sign that says "No, thanks".', 'a sign|the text "No, thanks"'),
        ("There is a fox. It has a bushy tail", "a fox|a bushy tail"),
        ("猫が寝ている。", "猫が寝ている。"),
        ("...", ""),
    ],
)
def test_a_caption_is_taken_apart_into_noun_phrases(text, questions):
    assert "|".join(claim.text for claim in Wording.of(text).claims) == questions


def test_each_claim_has_its_kind_and_a_question_that_agrees_in_number():
    claims = Wording.of("Three boys with a kite are flying a blue plane on a hill.").claims
    assert [(claim.kind, claim.question) for claim in claims] == [
        (Kind.COUNT, "Are there three boys?"),
        (Kind.OBJECT, "Is there a kite?"),
        (Kind.COLOUR, "Is there a blue plane?"),
        (Kind.ACTION, "Are there boys flying a blue plane?"),
        (Kind.PLACE, "Is there a hill?"),
    ]
