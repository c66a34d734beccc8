"""What a column header or a record's key stands for."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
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
    "name": "name preflabel title label displayname term caption heading node concept nom libelle intitule titre "
    "nombre titulo etiqueta nome bezeichnung titel naam navn namn nazwa название наименование 名称 名前 text "
    "denominazione denominacion uberschrift",
    "depth": "level tier depth indent lvl lv l layer ebene stufe niveau nivel livello poziom уровень",
    "rank": "category categories cat class group division section sector industry department domain area field topic "
    "theme subject segment family commodity brick type kind genre discipline intent issue reason product item aisle "
    "team queue topics "
    "kingdom phylum order genus species chapter kategorie bereich thema gruppe abteilung klasse categorie domaine "
    "famille groupe rayon rubrique classe categoria tema familia grupo departamento seccion clase категория",
}
_WORDS = {word: (kind, rank) for kind, words in _KINDS.items() for rank, word in enumerate(words.split())}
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


@dataclass(frozen=True)
class Header:
    """The reading of one header.

    `kind` is "" when no word is known. `stem` is what remains of "Segment Code" or "Level 2 Name" without the
    kind's word, which pairs the columns of one level. `plain` means that every word was known.
    """

    kind: str = ""
    preference: int = 0
    language: str = ""
    number: int | None = None
    stem: tuple[str, ...] = ()
    plain: bool = False
    words: tuple[str, ...] = ()

    @property
    def is_rank(self) -> bool:
        return any(_WORDS.get(word, ("",))[0] == "rank" for word in self.stem)

    @property
    def is_numbered(self) -> bool:
        """Whether the header is like "Level 2" or "Category 2"."""
        is_level = self.is_rank or any(_WORDS.get(w, ("",))[0] == "depth" for w in self.stem)
        return self.number is not None and is_level and len(self.stem) < 4

    @property
    def is_type(self) -> bool:
        """Whether the header is like "Type" or "conceptType"."""
        return self.words[-1:] in (("type",), ("kind",))

    @property
    def is_plain_id(self) -> bool:
        """Whether the header says "ID" or the like, which unlike "Code" promises no structure."""
        return self.kind == "id" and self.preference % 100 < 3

    @property
    def subs(self) -> int:
        """2 for "Sub-subcategory"."""
        return self.stem.count("sub")


@lru_cache(maxsize=4096)
def read_header(header: str) -> Header:
    """Read a header such as "Parent ID", "Tier 2", "Description_FR" or "Name (en-GB)"."""
    if len(header) > 80:
        return Header()
    language = ""
    if (tagged := _TAGGED.fullmatch(header)) and ("(" in header or tagged[2][:2].lower() in _LANGUAGES):
        header, language = tagged[1], language_tag(tagged[2])
    words = _words(header)
    for end in (-1, 0):
        if words and not language and words[end] in _LANGUAGES:
            language = _LANGUAGES[words.pop(end)]
    if len(words) == 2 and words[0] in _ORDINALS and _WORDS.get(words[1], ("",))[0] in ("depth", "rank"):
        words[0] = str(_ORDINALS.index(words[0]))
    numbers = [int(word) for word in words if word.isdecimal() and len(word) < 3]
    words = [word for word in words if not word.isdecimal()] or (["name"] if language else [])
    known = [_WORDS[word] for word in words if word in _WORDS]
    kind, preference = min(known, key=lambda found: (list(_KINDS).index(found[0]), found[1]), default=("", 0))
    if words[:1] == ["sub"] and words[-1] == "of":  # "subTypeOf"
        kind = "parent"
    # "Does not include", "No incluye", "When not to use". At the end, "No" is a number.
    if (kind == "examples" or "when" in words) and (_NEGATIONS.intersection(words) or words[0] == "no"):
        kind = "exclusions"
    stem = tuple(word for word in words if _WORDS.get(word, ("",))[0] not in ("id", "name", "description"))
    plain = bool(known) and all(word in _WORDS or word in _QUALIFIERS for word in words)
    return Header(
        kind, preference + 100 * (not plain), language, numbers[-1] if numbers else None, stem, plain, tuple(words)
    )


def _words(header: str) -> list[str]:
    humps = r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})"
    spaced = re.sub(humps, " ", unicodedata.normalize("NFKC", header)).casefold()
    folded = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", spaced)))
    found = re.findall(r"\d+|[^\W\d_]+", folded)
    if "".join(found) in _WORDS:
        return ["".join(found)]
    words = []
    for word in found:
        while word not in _WORDS and (rest := _SUB.sub("", word)) != word and (rest in _WORDS or _SUB.match(rest)):
            words.append("sub")
            word = rest
        if word not in _WORDS and word.startswith(("haupt", "ober")):
            word = word.removeprefix("haupt").removeprefix("ober") or word
        if word not in _WORDS and (joined := re.fullmatch(r"(.{2,})(code|name|label|title|titel|nummer)", word)):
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
    headers = [read_header(cell) for cell in cells if cell]
    stems = [header.stem for header in headers if header.number is not None and header.stem]
    counted = len(stems) > 1 and len(set(stems)) == 1 and any(header.number == 1 for header in headers)
    # "Taso 1, Taso 2" is a header in any language, but codes such as "C1, C11" are not.
    counted = counted and len(stems[0][0]) > 2
    return sum(1 if f.plain or (counted and f.stem in stems) else 0.5 if f.kind else 0 for f in headers)
