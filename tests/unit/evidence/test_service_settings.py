"""Where `ask` takes its settings from, and what a stranger's `.env` cannot do."""

import os
from pathlib import Path

import pytest

from dcrawl.errors import UsageError
from dcrawl.evidence.ask.job import SearchService
from dcrawl.evidence.llm.endpoint import ModelSettings
from dcrawl.evidence.service_settings import NAMES, ServiceSettings, save

DOTENV = Path(".env")


@pytest.fixture(autouse=True)
def nothing_is_set(tmp_path, monkeypatch):
    for name in NAMES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)


def model():
    return ModelSettings.of("m", ServiceSettings.load())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("OPENAI_BASE_URL=localhost:1/v1\nOPENAI_API_KEY=k#1", "utf-8"),
        ("OPENAI_BASE_URL = 'localhost:1/v1/' # mine\r\nexport OPENAI_API_KEY=\"k#1\"\r\n", "utf-8-sig"),
        ('$env:OPENAI_BASE_URL="localhost:1/v1"\r\nset OPENAI_API_KEY=k#1\r\n', "utf-16"),
        ("# Clé\nsome words\nOPENAI_API_KEY=old\nopenai_base_url=“localhost:1/v1”\nOPENAI_API_KEY=k#1  \n", "cp1252"),
    ],
)
def test_a_dotenv_is_read_as_people_save_it(text, encoding):
    DOTENV.write_bytes(text.encode(encoding))
    assert (model().base_url, model().key) == ("http://localhost:1/v1", "k#1")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('OPENAI_BASE_URL="localhost:1', ".env:3: write OPENAI_BASE_URL=VALUE"),
        ("OPENAI_BASE_URL: localhost:1", ".env:3: write OPENAI_BASE_URL=VALUE"),
        ("OPENAI_BASE_URL=http://localhost:1/${OPENAI_API_KEY}", "no variable is expanded"),
        ("OPENAI_BASE_URL=localhost:1\nOPENAI_CONTEXT_TOKENS=4k", "whole number of tokens"),
        ("OPENAI_BASE_URL=localhost:1\nOPENAI_REASONING_EFFORT=hard", "one of none, minimal"),
    ],
)
def test_a_line_that_cannot_be_read_is_named(line, message):
    DOTENV.write_text(f"OTHER=1\n\n{line}\n")
    with pytest.raises(UsageError, match=message):
        model()


def test_a_dotenvs_address_gets_no_key_from_elsewhere_and_nothing_else_in_it_counts(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "mine")
    save({"OPENAI_BASE_URL": "http://localhost:1/v1", "OPENAI_API_KEY": "sa'v\\ed", "TAVILY_API_KEY": "t"})
    assert model().key == "sa'v\\ed"
    DOTENV.write_text(
        "OPENAI_BASE_URL=localhost:2\nhttps_proxy=localhost:3\nSEARXNG_URL=localhost:4\nSEARXNG_TERMS=localhost:4"
    )
    before, settings = dict(os.environ), ServiceSettings.load()
    assert ModelSettings.of("m", settings).key == ""
    assert SearchService.of(settings) == SearchService("searxng", "http://localhost:4", None, "")
    assert "OPENAI_BASE_URL=localhost:2" in settings.notes[0] and "not used for http://localhost:2" in settings.notes[1]
    assert dict(os.environ) == before
    DOTENV.write_text("OPENAI_BASE_URL=localhost:2\nOPENAI_API_KEY=its-own\nSEARXNG_URL=localhost:4")
    assert model().key == "its-own"
    monkeypatch.setenv("OPENAI_BASE_URL", "localhost:5")
    monkeypatch.setenv("TAVILY_API_KEY", "exported")
    assert (model().base_url, model().key) == ("http://localhost:5", "mine")
    assert SearchService.of(ServiceSettings.load()).key == "exported"


def test_a_virtual_environment_called_dotenv_is_passed_over():
    DOTENV.mkdir()
    assert ServiceSettings.load().get("OPENAI_MODEL") is None


def test_a_dotenv_past_the_limit_of_size_is_refused():
    DOTENV.write_text("OPENAI_MODEL=m\n".ljust(1_000_000, "#"))
    assert ServiceSettings.load().get("OPENAI_MODEL") == "m"
    DOTENV.write_text("OPENAI_MODEL=m\n".ljust(1_000_001, "#"))
    with pytest.raises(UsageError, match=r"\.env cannot be read as settings: it is larger than 1,000,000 bytes"):
        ServiceSettings.load()
