from support.project import public_data
from support.services import oai_list, oai_record

from dcrawl.protocols.services.oai import read_oai


def test_a_stray_byte_marks_only_its_own_record():
    body = oai_list([oai_record(1, "Café"), oai_record(2, "STRAY")]).body.encode().replace(b"STRAY", b"\xff")
    assert [record.was_repaired for record in read_oai(body).records] == [False, True]


def test_a_recorded_last_page_of_identifiers_has_every_header_and_no_token():
    headers = public_data("replies/oai-pmh/dspace-listidentifiers-last-page.xml").read_bytes()
    reply = read_oai(headers)
    assert reply.token is None
    assert len({record.identifier for record in reply.records}) == headers.count(b"<identifier>")
