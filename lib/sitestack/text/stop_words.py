"""Stop words by language code: articles, pronouns, prepositions, conjunctions and auxiliary verbs.

Public lists also contain words such as "buy" and "research", which are predictive in website classification.
Entries are tokens as `tokenize_texts` produces them, so "l'" and "'s" appear as single letters.
"""

_WORDS_BY_LANGUAGE = {
    "de": """aber alle als also am an auch auf aus bei beim bin bis bist da damit dann das dass dem den denen
        denn der deren des dessen dich die dies diese diesem diesen dieser dieses dir doch du durch ein eine
        einem einen einer eines er es euch euer für gegen gewesen habe haben hat hatte hatten ich ihm ihn
        ihnen ihr ihre ihrem ihren ihrer ihres im in ins ist kein keine man mein meine mich mir mit nach
        nicht noch nur ob oder ohne sein seine seinem seinen seiner seit sich sie sind so sondern sowie über
        um und uns unser unsere unserem unseren unserer unseres unter vom von vor war waren was weil welche
        welcher wenn wer werde werden wie wir wird wo worden wurde wurden zu zum zur zwischen""",
    "en": """a about above after again against all also am an and any are as at be because been before being
        below between both but by can could d did do does doing don during each either for from had has have
        having he her here hers herself him himself his how i if in into is it its itself ll m me might must
        my myself neither no nor not of off on onto or other our ours ourselves out over re s shall she should
        so some such t than that the their theirs them themselves then there these they this those through to
        too under until up upon us ve very was we were what when where whether which while who whom whose why
        will with within without would you your yours yourself""",
    "es": """a al algo ante aquel aquella aquí así como con contra cual cuando de del desde donde durante e el
        él ella ellas ellos en entre era eran eres es esa esas ese eso esos esta está estamos están estar
        estas este esto estos fue fueron ha haber había han hasta hay he hemos la las le les lo los me mi mí
        mis muy ni no nos nosotros nuestra nuestras nuestro nuestros o os para pero por porque que qué quien
        se sea según ser si sido sin sobre somos son soy su sus también te ti tras tu tú tus u un una unas
        uno unos usted ustedes vosotros y ya yo""",
    "fr": """à a afin ai ainsi au aussi aux avaient avait avec avez avoir avons c ça car ce ceci cela celle
        celles celui ces cet cette ceux chez comme d dans de depuis des dès donc dont du elle elles en entre
        es est et étaient était été êtes être eu eux il ils j je jusqu l la laquelle le lequel les leur leurs
        lorsque lui m ma mais me mes moi mon n ne ni nos notre nous on ont ou où par parce pas pendant pour
        qu quand que quel quelle quelles quels qui quoi s sa sans se sera seront ses si soit sommes son sont
        sous suis sur t ta te tes toi ton tous tout toute toutes très tu un une vers vos votre vous y""",
    "it": """a abbiamo ad agli ai al all alla alle allo anche avere avete aveva c che chi ci coi col come con
        contro cui d da dagli dai dal dall dalla dalle dallo degli dei del dell della delle dello di dove e è
        ed era erano essa esse essere essi esso fra gli ha hai hanno ho i il in io l la le lei li lo loro lui
        ma me mi mia mie miei mio ne né negli nei nel nell nella nelle nello noi non nostra nostre nostri
        nostro o ogni per perché però poi qual quale quali quando quel quella quelle quelli quello questa
        queste questi questo sarà se sé sei senza si sia siamo siete sono su sua sue sugli sui sul sull sulla
        sulle sullo suo suoi te ti tra tu tua tue tuo tuoi tutte tutti tutto un una uno vi voi vostra vostre
        vostri vostro""",
    "nl": """aan al alle als ben bent bij daar dan dat de deze die dit doch door dus een en er geen geweest
        haar had hadden heb hebben hebt heeft hem hen het hier hij hoe hun ik in is je jij jou jouw jullie
        maar me men met mij mijn na naar niet noch nog of om omdat onder ons onze ook op over t te tegen toch
        toen tot tussen u uit uw van voor waar want waren was wat we welke werd werden wie wij word worden
        wordt zal ze zelf zich zij zijn zo zonder zou zullen""",
    "pl": """a aby albo ale ani aż bardzo bez będą będzie bo bowiem by być był była byli było były ci cię
        ciebie co czy czyli dla do gdy gdyż gdzie go i ich im iż ja ją jak jaka jaki jakie jako je jednak jego
        jej jemu jeśli jest jestem jesteś jesteśmy jeszcze jeżeli już kiedy kto która którą które którego
        której który których którym którzy ku lecz lub mi między mnie moja moje mój mu my na nad nam nami nas
        nasi nasz nasza naszą nasze naszego naszej naszych naszym naszymi nią nich nie niego niej nim nimi niż
        o od on ona one oni ono oraz po pod ponieważ poza przed przez przy również są się sobie swoich swoje
        swój ta tą tak taka taki takie także tam te tę tego tej temu ten też to tu twoja twoje twój ty tych
        tylko tym u w wam was wasz we więc wraz wśród wy z za zaś ze że żeby""",
}

STOP_WORDS = {language: frozenset(words.split()) for language, words in _WORDS_BY_LANGUAGE.items()}
