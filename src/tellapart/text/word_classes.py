"""The closed classes of English by which a caption is taken apart, with no tagger to download."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SINGULAR = _words("a an one another each every")
POSSESSIVES = _words("his her its their my your our")
NUMBERS = _words("two three four five six seven eight nine ten eleven twelve")
DETERMINERS = (
    SINGULAR | POSSESSIVES | NUMBERS | _words("the this these those some several many both no")
)
PRONOUNS = _words("it them him he she they itself himself herself themselves other others there")
PREPOSITIONS = _words(
    """about above across against along alongside amid amidst among around at atop behind below
    beneath beside between by down during for from in inside into like near next off on onto out
    outside over past through to toward towards under underneath up upon with within without"""
)
CONJUNCTIONS = _words(", ; : and or but while as when where because")
RELATIVES = _words("that which who whose")
AUXILIARIES = _words("is are was were be been being has have had can appears appear seems seem")
ADVERBS = _words(
    """also all together nearby close away back just very not still outdoors indoors
    partially slightly neatly happily prominently closely"""
)
COLOURS = _words(
    """black white grey gray red orange yellow green blue purple pink brown beige tan gold golden
    silver navy maroon teal turquoise violet cream olive burgundy khaki"""
)
SHADES = _words("light dark bright pale deep neon")
SIZES = _words("large small big little tiny huge tall long short wide old young new empty open")
# Parts of any picture or thing, which say where something is and name nothing.
POSITIONS = _words(
    """front back top bottom side sides left right middle center centre background foreground
    distance corner edge end rear"""
)
GROUNDS = _words("background foreground backdrop")
# Words for how many or how much: the thing itself comes after their "of".
MEASURES = _words("pair couple group bunch set piece slice variety lot number row pile stack")
# Each needs the words that it brings in: nouns, and then verbs.
NAMES = _words("name word words")
NAMING = _words("named called titled saying says")
IRREGULAR_PLURALS = _words("people men women children feet teeth")
IRREGULAR_PARTICIPLES = _words("made worn shown seen held laid lit hung set cut drawn written")
# They only place a thing, and so claim no action.
PLACING_VERBS = _words(
    """sit sits sitting rest rests resting stand stands standing lie lies lying lay lays laying laid
    placed displayed shown seen set positioned located situated arranged presented pictured visible
    include includes including contain contains containing feature features featuring filled"""
)
GRAMMAR = DETERMINERS - NUMBERS | PRONOUNS | PREPOSITIONS | CONJUNCTIONS | RELATIVES | AUXILIARIES
GRAMMAR |= PLACING_VERBS | {"of", "s"}


def is_plural(word: str) -> bool:
    return word in IRREGULAR_PLURALS or (
        word.endswith("s") and not word.endswith(("ss", "us", "is", "'s", "’s"))
    )


def is_participle(word: str) -> bool:
    is_regular = re.fullmatch(r"[a-z]*[aeiouy][a-z]*(?:ing|(?<!e)ed)", word) is not None
    return is_regular or word in IRREGULAR_PARTICIPLES
