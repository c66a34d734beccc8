"""What a column header or a record's key stands for."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from ...files.cells import NO, YES
from ..messages import refusal
from ..words import loose

# The first kind with a word in the header wins, so "Parent ID" is a parent and "Sort key" is not an id.
# Within a kind, earlier words make the better column. Words are folded: no case and no accents.
_KINDS = {
    "spare": "seq sequence sort sortorder position pos row count total created modified updated mapping ancestors "
    "has num image icon color colour owner unnamed version lft rgt",
    "parent": "parent parents parentid parentids parentcode pid broader isa super superclass superclasses "
    "supercategory hypernym hypernyms subclassof childof belongs padre padres pai genitore eltern ubergeordnet "
    "ubergeordnete ubergeordneter oberbegriff elternid ouder parente mere pere родитель 父级 親",
    "exclusions": "exclusions exclusion excludes exclude excluded excluding counterexamples ausschluss exclusiva "
    "exklusiva exclut excluye",
    "examples": "examples example inclusions inclusion includes include included including utterances beispiele "
    "beispiel inklusiva umfasst exemples exemple comprend ejemplos ejemplo incluye",
    "model_written": "modelwritten",
    "retired": "retired deprecated obsolete inactive archived deleted discontinued withdrawn",
    "status": "status active enabled",
    "children": "children childs narrower subcategories subclasses subtopics sublabels subs kids hijos enfants kinder",
    "child": "child hijo enfant",
    "synonyms": "synonyms synonym aliases altlabel altlabels alt alternative alternate keywords synonyme synonymes "
    "sinonimos sinonimi",
    "path": "path fullpath breadcrumb breadcrumbs pfad chemin ruta caminho percorso",
    "description": "description definition desc def explanatory explanation scope summary gloss details note notes "
    "comment comments beschreibung descripcion descricao descrizione definicion omschrijving beschrijving opis "
    "описание 描述 説明 meaning guidance guidelines when",
    "id": "id identifier uid ids code qcode notation key alias slug codigo codice kod kode clave identifiant kennung "
    "schlussel uuid guid uri iri number nummer numero nr no код 代码 编码 コード",
    "name": "name preflabel preferredlabel title label displayname term caption heading node concept nom libelle "
    "intitule titre nombre titulo etiqueta nome bezeichnung titel naam navn namn nazwa название наименование "
    "名称 名前 text denominazione denominacion uberschrift",
    "depth": "level tier depth indent lvl lv l layer ebene stufe niveau nivel livello poziom уровень",
    "rank": "category categories cat class group division section sector industry department domain area field topic "
    "theme subject segment family commodity brick type kind genre discipline intent issue reason product item aisle "
    "team queue topics "
    "kingdom phylum order genus species chapter kategorie bereich thema gruppe abteilung klasse categorie domaine "
    "famille groupe rayon rubrique classe categoria tema familia grupo departamento seccion clase категория",
    "measure": "share percent amount price weight quantity rate score frequency year",
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}
_QUALIFIERS = {"sub", "main", "unique", "top", "is", "also", "preferred"}
_NEGATIONS = {"not", "non", "negative", "counter", "bad", "nicht", "keine", "pas", "contre"}
_ORDINALS = ("", "first", "second", "third", "fourth", "fifth", "sixth")
_SUB = re.compile(r"^(?:sub|unter|sous|sotto|под)")
_LANGUAGE_NAMES = """en eng english, fr fra fre french francais, de deu ger german deutsch, es spa spanish espanol,
it ita italian, pt por portuguese, nl dutch, sv swedish, da danish, fi finnish, pl polish, cs czech, ru rus russian,
uk ukrainian, tr turkish, el greek, ar ara arabic, he hebrew, hi hindi, zh chinese, ja jpn japanese, ko korean, hu, ro,
nb, nn"""
_LANGUAGES = {name: names.split()[0] for names in _LANGUAGE_NAMES.split(",") for name in names.split()}
_TAGGED = re.compile(r"(.+?)\s*(?:[(\[@]\s*|[\s_.:-](?=[a-zA-Z]{2}[-_]))([a-zA-Z]{2}(?:[-_][a-zA-Z]{2,4})?)\s*[)\]]?")
_NO = {*NO, "", "-", "–", "—", "null", "\\n", "none", "nan", "nat", "na", "n/a", "never", "active", "current"}
_YES = {*YES, *_KINDS["retired"].split()}
_DATED = re.compile(r"v?\d+(?:[-./]\w+)+(?:[ T][\d:.+Z-]+)?|(?:\w+\.?,? ){0,2}(?:19|20)\d\d|\d{8,}")
_NO_DATE = re.compile(r"\b(?:0000|0001|9999)\b")
_OUT_OF_USE = {*NO, *_KINDS["retired"].split(), "disabled"}


class Header:
    """The reading of a header such as "Parent ID", "Tier 2", "Description_FR" or "Name (en-GB)".

    `kind` is "" when no word is known. `stem` is what remains of "Segment Code" or "Level 2 Name" without the
    kind's word, which pairs the columns of one level. `plain` means that every word was known.
    """

    def __init__(self, header: str) -> None:
        words, self.language = _words_and_language(header if len(header) <= 80 else "")
        if len(words) == 2 and words[0] in _ORDINALS and _KIND_OF.get(words[1]) in ("depth", "rank"):
            words[0] = str(_ORDINALS.index(words[0]))
        self.number = next((int(word) for word in reversed(words) if word.isdecimal() and len(word) < 3), None)
        words = [word for word in words if not word.isdecimal()] or (["name"] if self.language else [])
        self.words = tuple(words)
        best = min((word for word in words if word in _KIND_OF), key=list(_KIND_OF).index, default="")
        self.kind = _KIND_OF.get(best, "")
        self.plain = bool(best) and all(word in _KIND_OF or word in _QUALIFIERS for word in words)
        self.preference = (not self.plain, _KINDS[self.kind].split().index(best) if best else 0)
        if words[:1] == ["sub"] and words[-1] == "of":  # "subTypeOf"
            self.kind = "parent"
        # "Does not include", "No incluye", "When not to use". At the end, "No" is a number.
        if (self.kind == "examples" or "when" in words) and (_NEGATIONS.intersection(words) or words[0] == "no"):
            self.kind = "exclusions"
        self.stem = tuple(word for word in words if _KIND_OF.get(word) not in ("id", "name", "description"))
        self.subs = self.stem.count("sub")  # 2 for "Sub-subcategory"
        self.is_rank = "rank" in map(_KIND_OF.get, self.stem)
        is_level = self.is_rank or "depth" in map(_KIND_OF.get, self.stem)
        self.is_numbered = is_level and self.number is not None and len(self.stem) < 4  # "Level 2", "Category 2"
        self.is_plain_id = best in ("id", "identifier", "uid")  # which, unlike "Code", promise no structure


read_header = lru_cache(maxsize=4096)(Header)


def _words_and_language(header: str) -> tuple[list[str], str]:
    if (tagged := _TAGGED.fullmatch(header)) and ("(" in header or tagged[2][:2].lower() in _LANGUAGES):
        return _words(tagged[1]), language_tag(tagged[2])
    words = _words(header)
    for end in (-1, 0):
        if words and words[end] in _LANGUAGES:
            return words, _LANGUAGES[words.pop(end)]
    return words, ""


def _words(header: str) -> list[str]:
    humps = r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})"
    spaced = re.sub(humps, " ", unicodedata.normalize("NFKC", header)).casefold()
    folded = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", spaced)))
    found = re.findall(r"\d+|[^\W\d_]+", folded)
    if "".join(found) in _KIND_OF:
        return ["".join(found)]
    words = []
    for word in found:
        while word not in _KIND_OF and (rest := _SUB.sub("", word)) != word and (rest in _KIND_OF or _SUB.match(rest)):
            words.append("sub")
            word = rest
        if word not in _KIND_OF and word.startswith(("haupt", "ober")):
            word = word.removeprefix("haupt").removeprefix("ober") or word
        if word not in _KIND_OF and (joined := re.fullmatch(r"(.{2,})(code|name|label|title|titel|nummer)", word)):
            words.append(joined[1])
            word = joined[2]
        words.append("sub" if _SUB.fullmatch(word) else word)
    return words


def language_tag(text: str) -> str:
    """Return "en-gb" for "en_GB", and "fr" for "French"."""
    tag = text.strip().lower().replace("_", "-")
    return _LANGUAGES.get(tag, tag)


def is_language(key: object) -> bool:
    return isinstance(key, str) and language_tag(key).split("-")[0] in _LANGUAGES


def language_order(available: Iterable[str], wanted: str | None, required: bool = True) -> list[str]:
    """Order the `available` tags ("" for none): the `wanted` one, its variants, English, then the rest.

    If it is `required`, a language that is not there is refused.
    """
    tags = list(dict.fromkeys(available))
    asked = language_tag(wanted or "")
    base = asked.split("-")[0]
    is_there = any(tag.split("-")[0] == base for tag in tags) or (base == "en" and "" in tags)
    if required and asked and any(tags) and not is_there:
        raise refusal(f"There are no names in the language {wanted!r}. Choose from: {', '.join(filter(None, tags))}.")

    def rank(tag: str) -> tuple[bool, ...]:
        family = tag.split("-")[0]
        return (bool(asked) and tag == asked, bool(asked) and family == base, tag == "en", family == "en", not tag)

    return sorted(tags, key=rank, reverse=True)


def is_flag(cell: str) -> bool:
    """Tell whether a cell is a yes, a no, a date or a version, as those of a "retired" column are."""
    return loose(cell) in _NO or loose(cell) in _YES or _DATED.fullmatch(cell) is not None


def is_retired(kind: str, cell: str) -> bool:
    """Read a cell of a "retired" column (a flag or a date) or of a "status" column."""
    if kind == "retired":
        return loose(cell) not in _NO and not _NO_DATE.search(cell)
    return loose(cell) in _OUT_OF_USE


def header_score(cells: Sequence[str]) -> float:
    """Count the cells that read as headers; one with unknown words beside a known one counts half."""
    headers = {(h.words, h.number, h.language): h for h in map(read_header, filter(None, cells))}.values()
    stems = [header.stem for header in headers if header.number is not None and header.stem]
    counted = len(stems) > 1 and len(set(stems)) == 1 and any(header.number == 1 for header in headers)
    # "Taso 1, Taso 2" is a header in any language, but codes such as "C1, C11" are not.
    counted = counted and len(stems[0][0]) > 2
    return sum(1 if f.plain or (counted and f.stem in stems) else 0.5 if f.kind else 0 for f in headers)
