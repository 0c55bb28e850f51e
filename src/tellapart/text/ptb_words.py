"""Words that the PTB tokenizer treats specially, as observed in Stanford's version 3.4.1."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Written as one word and split after the third letter: "can not", "gon na".
FUSED = _words("cannot gimme gonna gotta lemme wanna")

# Abbreviations that come before a name and keep their full stop.
TITLES = _words("""
    adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr drs
    elec ens ft gen gov govs hon insp invt jos lieut lt maj messrs mlle mme mr mrs ms msgr mt
    natl pfc ph pres prof profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas
    vs wm
""")

# The same, unless they are written in capitals.
LOWER_CASE_TITLES = _words("mfg mtg")

# Abbreviations that keep their full stop and may also end a sentence.
ABBREVIATIONS = _words("""
    al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec ed.d
    esq est etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich minn mo
    mon mont neb nev nov oct okla penn ph.d plc rd rt sep sept seq sq sr sys tel tenn thu
    thurs tue tues univ va vt wed wis wisc wyo
""")

# States of the USA. In lower case these are ordinary words: "a car wash."
CAPITALISED_ABBREVIATIONS = _words("ark az del ill la mass miss ore pa tex wash")

# Kinds of company. In capitals they are abbreviations only before "Ltd".
COMPANIES = _words("ppte pptes ppty pptys pte ptes pty ptys")

# Abbreviations only when a number follows: "no. 5".
BEFORE_A_NUMBER = _words("art ca fig figs no nos op pp prop")

# Before one of these, capitalised, a lone letter and a full stop end a sentence: "plan B. The".
SENTENCE_OPENERS = _words("""
    a about according additionally after an as at but earlier he her here however if in it last
    many more mr. ms. now once one other our she since so some such that the their then there these
    they this we what when while yet you
""")

FILE_EXTENSIONS = _words("""
    bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php pl
    png ppt ps py sql tar txt wav x xml zip
""")
