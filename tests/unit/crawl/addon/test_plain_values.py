"""What a spider puts into `meta` and `cb_kwargs` comes back from the state as it was, and the state runs no code."""

import collections
import dataclasses
import datetime
import decimal
import enum
import json
import sqlite3
import sys
import threading
import typing
import uuid
import zoneinfo
from pathlib import Path

import attrs
import pydantic
import pytest
import scrapy
from itemloaders.processors import MapCompose, TakeFirst
from scrapy.http import HtmlResponse
from scrapy.link import Link
from scrapy.loader import ItemLoader

from dcrawl.crawl.addon.plain_values import Codec, NotPlain
from dcrawl.crawl.addon.stored_requests import StoredRequests
from dcrawl.store.state.database import schema
from dcrawl.store.state.spider_state import NamedValues
from dcrawl.store.state.sqlite import Sqlite


class Shop(scrapy.Spider):
    name = "shop"

    def detail(self, response):
        pass


class Classic(scrapy.Item):
    name, link, parts = scrapy.Field(), scrapy.Field(), scrapy.Field()


@dataclasses.dataclass(frozen=True, slots=True)
class Price:
    cents: int

    def __post_init__(self):
        object.__setattr__(self, "cents", self.cents * 100)


@attrs.define
class Tagged:
    _tag: str = attrs.field(converter=lambda text: "#" + text)


class Model(pydantic.BaseModel, extra="allow"):
    title: str = pydantic.Field(alias="Title")
    home: pydantic.HttpUrl | None = None
    stock: int = 0
    _note: str = "none"


@dataclasses.dataclass
class Partial:
    name: str
    later: int = dataclasses.field(init=False, compare=False, repr=False)


class Colour(enum.StrEnum):
    RED = "red"


class Point(typing.NamedTuple):
    x: int


class Shelf(dict):
    pass


class Loader(ItemLoader):
    default_item_class, default_output_processor = Classic, TakeFirst()
    link_in = MapCompose(lambda link, loader_context: loader_context["response"].urljoin(link))


CODEC = Codec(Shop())


def again(value):
    return CODEC.decode(json.loads(json.dumps(CODEC.encode(value))))


@pytest.mark.parametrize(
    "value",
    [
        Classic(name="Lamp", parts=[Classic(name="Bulb"), Price(2)]),
        Tagged("new"),
        Partial("Lamp"),
        Model(Title="Lamp", home="https://example.org/", colour=Colour.RED),
        {(1, 2): frozenset({b"\xff"}), None: {decimal.Decimal("1.50")}},
        datetime.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin")),
        [datetime.date(2024, 2, 29), datetime.time(1, 2), datetime.timedelta(days=-1, microseconds=3)],
        [uuid.UUID(int=7), Path("a/b"), range(1, 9, 2), Point(1), Link("https://example.org/", "Home")],
        [collections.Counter("aab"), collections.OrderedDict(a=1), collections.deque([1], 3)],
        collections.defaultdict(list, a=[1]),
        CODEC.spider.detail,
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_as_its_own_class(value):
    assert again(value) == value and repr(again(value)) == repr(value)


def test_a_model_keeps_its_private_attributes_and_which_fields_were_set():
    model = Model(Title="Lamp")
    model._note = "fragile"
    assert again(model)._note == "fragile" and again(model).model_dump(exclude_unset=True) == {"title": "Lamp"}


def test_a_loader_keeps_its_values_and_goes_on_reading_its_own_part_of_its_page():
    body = "<h1>Lamps</h1><table><tr><td>No<tr><td>Café<a href='lamp'></a></table>"
    response = HtmlResponse("https://example.org/shop/", body=body, encoding="cp1252")
    loader = Loader(selector=response.css("tr")[1], response=response)
    loader.add_css("name", "td::text")
    loader = again(loader)
    loader.add_css("link", "a::attr(href)")
    loader.add_xpath("parts", "preceding::h1/text()")
    assert loader.load_item() == Classic(name="Café", link="https://example.org/shop/lamp", parts="Lamps")


def test_what_would_not_come_back_the_same_is_refused_by_name():
    class Local(scrapy.Item):
        pass

    endless = []
    endless.append(Classic(parts=endless))
    for value, cause in [
        (Local(), "Local, whose class is not found"),
        (Shelf(a=1), "a Shelf, which is not plain data"),
        (Classic(name=threading.Lock()), "a lock, which"),
        (collections.defaultdict(lambda: 1), "a defaultdict, which"),
        (endless, "itself"),
        (lambda: 1, "a function, which"),
        (json.loads, "a function, which"),
    ]:
        with pytest.raises(NotPlain, match=cause):
            CODEC.encode(value)


@pytest.mark.parametrize("tag", ["object", "enum", "url", "namedtuple"])
@pytest.mark.parametrize("name", ["subprocess:Popen", "os:system", "this:s"])
def test_a_state_that_names_another_class_neither_makes_nor_imports_it(tag, name):
    parts = [{"dict": []}, {"dict": []}, None] if tag == "object" else ["true"]
    with pytest.raises(NotPlain, match="not found"):
        CODEC.decode({tag: [name, *parts]})
    assert "this" not in sys.modules


def test_a_state_can_name_no_function_but_the_projects_own():
    with pytest.raises(NotPlain):
        CODEC.decode({"function": ["subprocess:run"]})


@pytest.fixture
def process():
    """Makes what each process has, over one state. The reasons for a shortfall are in its `reasons`."""
    connection = sqlite3.connect(":memory:")
    connection.executescript(schema())

    def start():
        return StoredRequests(CODEC, NamedValues(Sqlite(connection, Path()), "shop", "shared"), start.reasons.append)

    start.reasons = []
    yield start
    connection.close()


def carrying(item, count):
    return [scrapy.Request(f"https://example.org/{n}", cb_kwargs={"own": {"item": item}}) for n in range(count)]


def add_part(requests, key, stored):
    item = requests.load(key, stored).cb_kwargs["own"]["item"]
    requests.reaches_spider(key)
    item["parts"].append(key)
    return item


def commit(requests, key, *children):
    stored = requests.store(key, children)
    requests.release(key)
    return stored


@pytest.mark.parametrize("from_start", [False, True])
def test_requests_that_share_an_item_see_what_each_added_in_any_process(process, from_start):
    requests, item = process(), Classic(parts=[])
    if from_start:
        own = {"own": {"item": item}}
        stored = [requests.store_start(key, scrapy.Request("https://example.org", cb_kwargs=own)) for key in "abc"]
    else:
        stored = commit(requests, "list", *carrying(item, 3))
    assert add_part(requests, "a", stored[0]) is add_part(requests, "b", stored[1])
    [child] = commit(requests, "a", *carrying(requests.load("a", stored[0]).cb_kwargs["own"]["item"], 1))
    commit(requests, "b")
    later = process()
    assert add_part(later, "c", stored[2])["parts"] == ["a", "b", "c"] and not process.reasons
    assert from_start or add_part(later, "d", child)["parts"] == ["a", "b", "c", "d"]


def test_a_change_that_was_saved_before_its_own_commit_is_a_shortfall_when_it_is_made_again(process):
    requests = process()
    stored = commit(requests, "list", *carrying(Classic(parts=[]), 2))
    add_part(requests, "a", stored[0])
    add_part(requests, "b", stored[1])
    commit(requests, "a")
    assert add_part(process(), "b", stored[1])["parts"] == ["a", "b", "b"] and "changed twice" in process.reasons[0]


def test_a_shared_item_that_can_no_longer_be_stored_lasts_only_as_long_as_the_process(process):
    requests = process()
    stored = commit(requests, "list", *carrying(Classic(parts=[]), 2))
    add_part(requests, "a", stored[0])["name"] = threading.Lock()
    commit(requests, "a")
    with pytest.raises(ValueError, match="holds a lock"):
        process().load("b", stored[1])
    assert add_part(requests, "b", stored[1])["parts"] == ["a", "b"]
