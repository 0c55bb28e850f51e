"""English words that carry grammar and not content, as the PTB tokenizer spells them."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that need something after them.
UNFINISHED = _words(
    """a an the its their his my your our another every and or but nor while as than whose which
    of to with at for from into onto upon toward towards beside between among atop during"""
)
# These need something too, except in "with a hat on" or "has its lights on".
PARTICLES = _words("in on")
TAKE_A_PARTICLE = _words("with without has have having turned plugged")

FUNCTION_WORDS = (
    UNFINISHED
    | PARTICLES
    | _words(
        """this that these those some any each all both other others such no not n't very too also
        i you he she it we they me him her us them itself himself herself themselves 's 're 'm 've
        who whom what where when how there here if so then because
        am is are was were be been being has have had having do does did can could will would
        about above across after against along alongside amid around before behind below beneath
        beyond by down inside near next off out outside over past through under underneath up
        within without -lrb- -rrb- -lsb- -rsb- -lcb- -rcb-"""
    )
)
