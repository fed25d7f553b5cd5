"""The phrases of the synthetic sites, in five languages."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    """The phrases of one language.

    Attributes:
        menu: The link labels of the home, about, offer, news, contact and projects pages.
        trades: Words for company names.
        everyday: Phrases that any company uses.
        innovative: Phrases that innovative companies use more often.
    """

    menu: list[str]
    trades: list[str]
    everyday: list[str]
    innovative: list[str]


def _parse_language(*phrase_lists: str) -> Language:
    """Each of `phrase_lists` is one attribute of Language, as comma-separated phrases."""
    return Language(*([" ".join(phrase.split()) for phrase in text.split(",")] for text in phrase_lists))


LANGUAGES = {
    "en": _parse_language(
        "Home, About us, Products, News, Contact, Projects",
        "furniture, bakery, pumps, packaging, software, transport, windows, cosmetics",
        """family business, friendly team, fair prices, opening hours, free delivery, many years of
        experience, ask for a quote, satisfied customers, wide range, visit our showroom, reliable
        service, local suppliers, spring offer, spare parts, we are hiring, quality guaranteed""",
        """our research laboratory, patent granted, a new prototype, development with the university,
        innovative technology, award for invention, scientific grant, pilot plant""",
    ),
    "pl": _parse_language(
        "Start, O nas, Oferta, Aktualności, Kontakt, Projekty",
        "meble, piekarnia, pompy, opakowania, oprogramowanie, przewozy, okna, kosmetyki",
        """firma rodzinna, miły zespół, uczciwe ceny, godziny otwarcia, darmowa dostawa, wiele lat
        doświadczenia, zapytaj o wycenę, zadowoleni klienci, szeroki wybór, odwiedź nasz salon, solidna
        obsługa, lokalni dostawcy, wiosenna promocja, części zamienne, szukamy pracowników, gwarancja
        jakości""",
        """nasze laboratorium badawcze, uzyskany patent, nowy prototyp, rozwój we współpracy z uczelnią,
        innowacyjna technologia, nagroda za wynalazek, grant naukowy, linia pilotażowa""",
    ),
    "it": _parse_language(
        "Home, Chi siamo, Prodotti, Notizie, Contatti, Progetti",
        "mobili, panificio, pompe, imballaggi, software, trasporti, finestre, cosmetici",
        """azienda di famiglia, personale cordiale, prezzi onesti, orari di apertura, consegna gratuita,
        molti anni di esperienza, chiedi un preventivo, clienti soddisfatti, ampia scelta, visita il
        negozio, servizio affidabile, fornitori locali, offerta di primavera, pezzi di ricambio, qualità
        garantita""",
        """il nostro laboratorio di ricerca, brevetto concesso, un nuovo prototipo, sviluppo con
        l'università, tecnologia innovativa, premio per l'invenzione, bando scientifico, impianto pilota""",
    ),
    "de": _parse_language(
        "Start, Über uns, Produkte, Aktuelles, Kontakt, Projekte",
        "Möbel, Bäckerei, Pumpen, Verpackungen, Software, Spedition, Fenster, Kosmetik",
        """Familienbetrieb, freundliches Team, faire Preise, Öffnungszeiten, kostenlose Lieferung, viele
        Jahre Erfahrung, Angebot anfordern, zufriedene Kunden, große Auswahl, besuchen Sie uns,
        zuverlässiger Service, Lieferanten aus der Region, Frühlingsangebot, Ersatzteile, geprüfte
        Qualität""",
        """unser Forschungslabor, Patent erteilt, ein neuer Prototyp, Entwicklung mit der Hochschule,
        innovative Technologie, Auszeichnung für die Erfindung, wissenschaftliche Förderung, Pilotanlage""",
    ),
    "fr": _parse_language(
        "Accueil, À propos, Produits, Actualités, Contact, Projets",
        "meubles, boulangerie, pompes, emballages, logiciels, transports, fenêtres, cosmétiques",
        """entreprise familiale, équipe accueillante, prix justes, heures d'ouverture, livraison gratuite,
        des années d'expérience, demandez un devis, clients satisfaits, grand choix, visitez notre
        magasin, service fiable, fournisseurs locaux, offre de printemps, pièces détachées, qualité
        garantie""",
        """notre laboratoire de recherche, brevet délivré, un nouveau prototype, développement avec
        l'université, technologie innovante, lauréat du prix de l'invention, bourse scientifique, usine
        pilote""",
    ),
}
