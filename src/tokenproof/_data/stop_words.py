"""English function words: they carry a sentence's grammar, logic and degree, so no synonym is harmless."""

_BY_KIND = {
    "determiners": """a an the this that these those each every either neither both all any some such another
        other others own same several enough few fewer less least little many more most much""",
    "pronouns": """i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his
        himself she her hers herself it its itself they them their theirs themselves one ones oneself anybody
        anyone anything everybody everyone everything somebody someone something""",
    "question words": """what whatever which whichever who whoever whom whose when whenever where wherever why
        how however whether""",
    "auxiliaries": """am is are was were be been being do does did doing done have has had having can cannot
        could may might must shall should will would ought""",
    "negations": "no not nor never none nobody nothing nowhere hardly barely scarcely without",
    "prepositions": """about above across after against along amid among amongst around as at before behind
        below beneath beside besides between beyond by despite down during except for from in inside into of
        off on onto out outside over per since than through throughout till to toward towards under unlike
        until up upon via with within""",
    "conjunctions": """and or but if so yet because although though unless whereas while whilst thus hence
        therefore otherwise instead""",
    "adverbs": """again almost already also always anywhere else even ever everywhere here just now often once
        only quite rather sometimes somewhere still then there too very""",
    "numbers": "two three four five six seven eight nine ten hundred thousand million first second third",
    "remains of contractions": """s t d ll m o re ve y ain aren couldn didn doesn don hadn hasn haven isn ma
        mightn mustn needn shan shouldn wasn weren won wouldn""",
}

STOP_WORDS = frozenset(word for words in _BY_KIND.values() for word in words.split())
