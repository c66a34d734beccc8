import json

import pytest

from hf_hierzs.taxonomy import Label

SKOS = "http://www.w3.org/2004/02/skos/core#"
TURTLE = f"""# Drinks
@prefix skos: <{SKOS}> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix : <urn:shop:> .
:scheme a skos:ConceptScheme ; skos:prefLabel "Shops"@en ; skos:hasTopConcept :food, :arts .
:food a skos:Concept ; skos:prefLabel "Essen"@de, "Food"@en .
:arts a skos:Concept ; skos:prefLabel "Arts"@en ; skos:narrower :wine .
:wine a skos:Concept ; skos:prefLabel "Wine"@en, "Wein"@de ; skos:broader :food ;
    skos:altLabel "Vino"@en, "Rebensaft"@de ; skos:definition "Made of grapes"@en .
:old a skos:Concept ; skos:prefLabel "Mead"@en ; skos:broader :food ; owl:deprecated true .
"""


def rdf_xml(doctype, name):
    return f"""<?xml version="1.0"?>
{doctype}
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:skos="{SKOS}">
<skos:Concept rdf:about="urn:a"><skos:prefLabel>{name}</skos:prefLabel></skos:Concept>
</rdf:RDF>"""


@pytest.mark.parametrize("syntax", [None, "xml", "pretty-xml", "nt", "json-ld"])
def test_skos_reads_the_same_in_every_syntax(read, syntax):
    rdflib = pytest.importorskip("rdflib")
    text = rdflib.Graph().parse(data=TURTLE).serialize(format=syntax) if syntax else TURTLE
    assert read(text).labels == (
        Label("urn:shop:arts", "Arts"),
        Label("urn:shop:food", "Food"),
        Label("urn:shop:wine", "Wine", ("urn:shop:arts", "urn:shop:food"), "Made of grapes", ("Vino",)),
    )


def test_skos_names_fall_back_on_english(read):
    taxonomy = read(TURTLE, language="de")
    assert taxonomy.names == ("Arts", "Essen", "Wein")
    assert taxonomy["Wein"].synonyms == ("Rebensaft",)


def test_json_ld_with_its_own_context_and_a_named_graph(read):
    context = {"@vocab": SKOS, "broader": {"@type": "@id"}}
    graph = [{"@id": "a", "@type": "Concept", "prefLabel": "A"}, {"@id": "b", "prefLabel": "B", "broader": "a"}]
    taxonomy = read(json.dumps({"@context": context, "@id": "urn:graph", "@graph": graph}))
    assert taxonomy.labels == (Label("a", "A"), Label("b", "B", ("a",)))


def test_owl_classes_are_read_without_their_restrictions(read):
    text = """@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
    <urn:Food> a owl:Class ; rdfs:subClassOf owl:Thing .
    <urn:x1> a owl:Class ; rdfs:label "Wine" ; rdfs:subClassOf <urn:Food>, [ a owl:Restriction ] ."""
    assert read(text).labels == (Label("urn:Food", "Food"), Label("urn:x1", "Wine", ("urn:Food",)))


def test_a_missing_broader_concept_is_refused_by_line(read):
    with pytest.raises(ValueError, match="line 8: The label 'urn:shop:wine' has the parent 'urn:shop:fod'"):
        read(TURTLE.replace("skos:broader :food ;\n", "skos:broader :fod ;\n"))


def test_xml_may_abbreviate_with_entities_and_declare_its_encoding(read):
    text = rdf_xml('<!DOCTYPE rdf:RDF [<!ENTITY n "Вино">]>', "&n;").replace('"1.0"', '"1.0" encoding="koi8-r"')
    assert read(text.encode("koi8-r")).names == ("Вино",)


@pytest.mark.parametrize(
    "doctype",
    [
        '<!DOCTYPE r [<!ENTITY n SYSTEM "{other}">]>',
        '<!DOCTYPE r [<!ENTITY % p SYSTEM "{other}"> %p;]>',
        '<!DOCTYPE r SYSTEM "{other}">',
        '<!DOCTYPE r [<!ENTITY a "xx"><!ENTITY n "&a;&a;&a;">]>',
        '<!DOCTYPE r [<!ENTITY n "' + "x" * 301 + '">]>',
    ],
)
def test_xml_entities_neither_read_other_files_nor_multiply(read, tmp_path, doctype):
    (tmp_path / "other.txt").write_text("private")
    with pytest.raises(ValueError, match=r"line 2: .*never (expanded|opened)"):
        read(rdf_xml(doctype.format(other=(tmp_path / "other.txt").as_uri()), "&n;"))


@pytest.mark.parametrize("context", ['"URI"', '[{}, "URI"]', '{"@import": "URI"}', '{"x": {"@context": "URI"}}'])
def test_json_ld_contexts_are_never_fetched(read, tmp_path, context):
    (tmp_path / "context.json").write_text(json.dumps({"@context": {"@vocab": SKOS}}))
    context = context.replace("URI", (tmp_path / "context.json").as_uri())
    with pytest.raises(ValueError, match="never fetched"):
        read(f'{{"@context": {context}, "@id": "urn:a", "@type": "Concept", "prefLabel": "A"}}')


def test_obo_terms_keep_their_definitions_and_lose_the_obsolete(read):
    text = r"""format-version: 1.2

[Term]
id: X:1
name: drink ! a comment

[Term]
id: X:2
name: wine
def: "Made of \"grapes\"." [X:curator]
synonym: "vino" EXACT []
is_a: X:1 {source="a"} ! drink
relationship: part_of X:3

[Term]
id: X:3
name: mead
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""
    assert read(text).labels == (Label("X:1", "drink"), Label("X:2", "wine", ("X:1",), 'Made of "grapes".', ("vino",)))


def test_a_note_may_be_a_node_and_a_status_may_retire_a_concept(read):
    more = """:arts skos:definition [ <http://www.w3.org/1999/02/22-rdf-syntax-ns#value> "Fine things"@en ] .
:wine <http://publications.europa.eu/ontology/euvoc#status> <urn:status:DEPRECATED> ."""
    assert read(TURTLE + more).labels == (
        Label("urn:shop:arts", "Arts", (), "Fine things"),
        Label("urn:shop:food", "Food"),
    )


def test_only_exact_and_narrow_obo_synonyms_are_kept(read):
    lines = [f'synonym: "{scope.lower()}" {scope} []' for scope in ("EXACT", "BROAD", "NARROW", "RELATED")]
    assert read("\n".join(["[Term]", "id: a", *lines, 'broad_synonym: "old" []'])).labels[0].synonyms == (
        "exact",
        "narrow",
    )


def test_transitive_links_give_the_nearest_ancestor_as_parent(read):
    text = f"""@prefix s: <{SKOS}> .
<urn:a> s:prefLabel "A" ; s:narrowerTransitive <urn:b> .
<urn:b> s:prefLabel "B" .
<urn:c> s:prefLabel "C" ; s:broaderTransitive <urn:a>, <urn:b> ."""
    assert [label.parents for label in read(text).labels] == [(), ("urn:a",), ("urn:b",)]


def test_an_owl_file_gives_its_own_classes_with_their_definitions_and_logs_nothing(read, caplog):
    text = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:w="http://www.w3.org/2002/07/owl#"
 xmlns:o="http://www.geneontology.org/formats/oboInOwl#">
<w:Class rdf:about="urn:Rye bread"><o:hasDefinition>Dark</o:hasDefinition></w:Class>
<w:Class rdf:about="http://www.w3.org/2002/07/owl#Nothing"/></rdf:RDF>"""
    assert read(text).labels == (Label("urn:Rye bread", "Rye bread", description="Dark"),)
    assert not caplog.records
