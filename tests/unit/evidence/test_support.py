"""Which quotes are too slight or beside the point, and the sentence in which each is shown."""

import pytest

from dcrawl.evidence.claims.addresses import without_emails, without_personal
from dcrawl.evidence.claims.context import contexts
from dcrawl.evidence.claims.support import support_of
from dcrawl.evidence.search.passages import nearest

ENGLISH = "It rained. The viaduct was opened in June 1887 by Dr. Hale, and it is 2.5 km long. Nobody came."
CHINESE = "那天下雨。这座高架桥于1887年正式通车，全长两公里。没有人来。"
THAI = "สะพานแห่งนี้เปิดให้บริการในปี 2430 และมีความยาวสองกิโลเมตร"
GERMAN = "Die Brücke wurde im Juni für den Verkehr geöffnet, und sie ist sehr lang."
TABLE = "Levels\n\nLevel\tDirty read\tSpan\nUncommitted\tAllowed, but not in PG\t41\nSerial\tNo\t57\n\nMore."


def judged(claim, quote, text, is_record=False):
    return support_of(claim, quote, contexts(quote, text, is_record=is_record))


@pytest.mark.parametrize(
    ("claim", "quote", "text", "fault"),
    [
        ("The moon is cheese", "The", ENGLISH, "slight"),
        ("The viaduct is cheese", "viaduct", ENGLISH, "slight"),
        ("The viaduct is cheese", "The viaduct was", ENGLISH, "slight"),
        ("The viaduct is long", "and it is", ENGLISH, "slight"),
        ("The moon is cheese", "1887", ENGLISH, "slight"),
        ("The viaduct opened in 1902", "1887", ENGLISH, "slight"),
        ("The viaduct opened in 1887", "1887", ENGLISH, None),
        ("The viaduct measures 2.5 km", "2.5 km", ENGLISH, None),
        ("The moon is cheese", "The viaduct was opened in June 1887", ENGLISH, "unrelated"),
        ("It is cheese", "The viaduct was opened in June 1887", ENGLISH, "unrelated"),
        ("The viaduct is made of moon cheese", "The viaduct was opened", ENGLISH, "slight"),
        ("The bridge was inaugurated in 1887", "The viaduct opened in 1887.", "The viaduct opened in 1887.", None),
        ("Its opening was in summer", "The viaduct was opened in June", ENGLISH, None),
        ("Dirty reads are allowed", "Allowed", TABLE, "slight"),
        ("The serial level has no dirty reads", "No", TABLE, None),
        ("The moon is cheese", "No", TABLE, "slight"),
        ("The serial level has a span of 57", "57", TABLE, None),
        ("The serial level has a span of 58", "57", TABLE, "slight"),
        ("月亮是奶酪", "于", CHINESE, "slight"),
        ("高架桥很长", "高架桥", CHINESE, "slight"),
        ("月亮是奶酪做的", "高架桥于1887年正式通车", CHINESE, "unrelated"),
        ("高架桥在1887年通车", "高架桥于1887年正式通车", CHINESE, None),
        ("ดวงจันทร์ทำจากชีส", "และมี", THAI, "slight"),
        ("ดวงจันทร์ทำจากชีส", "สะพานแห่งนี้เปิดให้บริการ", THAI, "unrelated"),
        ("สะพานเปิดปี 2430", "สะพานแห่งนี้เปิดให้บริการ", THAI, None),
        ("Der Mond ist aus Käse", "und sie ist", GERMAN, "slight"),
        ("Der Mond ist aus Käse", "im Juni für den Verkehr geöffnet", GERMAN, "unrelated"),
        ("Мост открыли летом", "Мост был открыт в июне", "Мост был открыт в июне.", None),
        ("افتتح الجسر صيفا", "تم افتتاح جسر المدينة", "تم افتتاح جسر المدينة.", None),
        ("다리는 여름에 개통했다", "이 다리가 6월에 개통되었다", "이 다리가 6월에 개통되었다.", None),
    ],
)
def test_a_quote_counts_only_if_it_could_support_its_claim(claim, quote, text, fault):
    assert judged(claim, quote, text).fault == fault


@pytest.mark.parametrize(
    ("claim", "quote", "text", "warning"),
    [
        ("The viaduct opened in 1887", "opened in June 1887", ENGLISH, None),
        ("It has 19 arches", "with nineteen arches", "A bridge with nineteen arches.", None),
        ("The viaduct opened in 1902", "viaduct was opened in June", ENGLISH, "does not have 1902"),
        ("It has 41 arches", "with forty-one arches", "A bridge with forty-one arches.", None),
        ("The viaduct is 25 km long", "it is 2.5 km long", ENGLISH, "does not have 25"),
        ("The toll is 1,200.50", "toll of 1.200,50 euros", "A toll of 1.200,50 euros.", None),
        ("Plain stamps drop zones", "Stamps without zone drop zones", "Stamps without zone drop zones.", None),
        ("Dogs may enter", "Dogs may not enter", "Dogs may not enter.", 'denies something by "not"'),
        ("The viaduct never opened", "viaduct was opened in June", ENGLISH, "denies"),
        ("Dogs are allowed inside", "Dogs are allowed", "Dogs are allowed, but not inside.", 'leaves out "but"'),
        ("The viaduct opened in 1887", "高架桥于1887年正式通车", CHINESE, "another language"),
        ("The bridge was opened in summer", "im Juni für den Verkehr geöffnet", GERMAN, "another language"),
    ],
)
def test_a_claim_that_counts_may_still_draw_a_warning(claim, quote, text, warning):
    found = judged(claim, quote, text)
    assert found.fault is None
    assert [warning in each for each in found.warnings] == [True] if warning else not found.warnings


@pytest.mark.parametrize(
    ("quote", "text", "shown"),
    [
        ("June 1887", ENGLISH, "The viaduct was opened in «June 1887» by Dr. Hale, and it is 2.5 km long."),
        (
            "long. Nobody",
            ENGLISH,
            "The viaduct was opened in June 1887 by Dr. Hale, and it is 2.5 km «long. Nobody» came.",
        ),
        ("Nobody came.", ENGLISH, "«Nobody came.»"),
        ("Allowed", TABLE, "Uncommitted | «Allowed», but not in PG | 41"),
        ("通车", CHINESE, "这座高架桥于1887年正式«通车»，全长两公里。"),
        ("safe", "Title\nIt is not\nat all safe to\ncross. Go.", "It is not at all «safe» to cross."),
        ("end", "word " * 200 + "end", "…" + "word " * 60 + "«end»"),
    ],
)
def test_a_quote_is_shown_in_its_sentence_or_row(quote, text, shown):
    context = judged("", quote, text).context
    assert f"{context.before}«{quote}»{context.after}" == shown


def test_of_several_places_the_one_most_like_the_claim_is_shown():
    table = "Level\tSerial fault\nLoose\tNot possible\nSerial\tNot possible"
    assert judged("The serial level has none", "Not possible", table).context.before == "Serial | "


def test_the_nearest_passage_is_the_one_with_the_quotes_rare_words():
    meant = "In either case, the value is stored internally as UTC."
    others = " ".join(f"For the time with time zone, the value is always in form {n}." for n in range(30))
    assert nearest("For time with time zone, the internally stored value is in UTC", f"{others} {meant}") == meant


def test_a_cell_has_its_columns_and_a_value_its_record():
    assert judged("", "57", TABLE).context.columns == "Level | Dirty read | Span"
    record = "title: Piers under load\ncited: 52\nopen: true"
    assert judged("The paper on piers has 52 citations", "52", record, is_record=True).fault is None
    assert judged("The moon has 52 seas", "52", record, is_record=True).fault == "slight"


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("https://a.org/w?q=x&mailto=me%40b.org&n=2", "https://a.org/w?q=x&n=2"),
        ("https://a.org/w?who=me@b.org#top", "https://a.org/w#top"),
        ("https://a.org/w?email=${CONTACT}", "https://a.org/w"),
        ("https://a.org/@ann@b.social/1?v=x@1.2", "https://a.org/@ann@b.social/1?v=x@1.2"),
    ],
)
def test_an_address_is_shown_without_who_asked(url, kept):
    assert without_personal(url) == kept
    assert without_emails(f"See {url}, or ask me@b.org.") == f"See {kept}, or ask [email address]."
