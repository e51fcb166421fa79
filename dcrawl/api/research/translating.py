"""Having the configured model translate the quotes of claims that are in the ledger."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.research.claiming import AssessedClaim, add_rows
from dcrawl.audit.claims import read_claims
from dcrawl.errors import UsageError
from dcrawl.evidence.claims.proposals import bounded
from dcrawl.evidence.claims.recording import translation_row
from dcrawl.evidence.claims.translations import Translation, translate
from dcrawl.evidence.llm.client import LlmClient
from dcrawl.evidence.llm.endpoint import ModelFailed, ModelSettings
from dcrawl.evidence.service_settings import MODEL, ServiceSettings
from dcrawl.items import Row
from dcrawl.store.store import Store

_LONGEST_LANGUAGE = 40
_MOST_FAILURES = 3  # in a row, after which the model is taken to be out of order


class Translator:
    """Make it before the claims, so that nothing is claimed if no model is set up."""

    def __init__(self, language: str, model: str | None = None) -> None:
        settings = ServiceSettings.load()
        self._language = bounded("the language", language, _LONGEST_LANGUAGE)
        if not (name := model or settings.get(MODEL)):
            raise UsageError(
                f"--translate needs a model; name one with --model or {MODEL}, or give your own words in --translation"
            )
        self._client = LlmClient(ModelSettings.of(name, settings))
        self.notes = settings.notes
        self.failures: list[str] = []

    @storage_errors()
    def translated(self, root: Path, claims: Sequence[AssessedClaim]) -> dict[str, AssessedClaim]:
        """Those that it has added a translation to, by id. The folder is not held while the model works."""
        made: dict[str, Translation] = {}
        try:
            self._translate({each.claim_id: each for each in claims if self._is_due(each)}, made)
        finally:  # Ctrl-C keeps what has been paid for.
            if made:
                add_rows(root, "translation", lambda store: (_rows(store, made), None))
        return {
            each.claim_id: replace(each, translation=made[each.claim_id]) for each in claims if each.claim_id in made
        }

    def _is_due(self, claim: AssessedClaim) -> bool:
        """A model never replaces a person's translation."""
        known, wanted = claim.translation, (self._client.model.name, self._language.casefold())
        is_done = known and (not known.model or (known.model, (known.language or "").casefold()) == wanted)
        return not (is_done or claim.withdrawn)

    def _translate(self, claims: dict[str, AssessedClaim], made: dict[str, Translation]) -> None:
        in_a_row = 0
        for place, claim in enumerate(claims.values()):
            if in_a_row == _MOST_FAILURES:
                self.failures.append(f"the model was not asked for the other {len(claims) - place:,}")
                return
            try:
                made[claim.claim_id], in_a_row = translate(self._client, claim.quote, self._language), 0
            except ModelFailed as error:
                cause = str(error).partition("; --")[0]  # Those flags are `ask`'s.
                self.failures.append(f"the model did not translate the quote of claim [{claim.n}]: {cause}")
                in_a_row += 1


def _rows(store: Store, made: dict[str, Translation]) -> list[Row]:
    return [translation_row(each, made[each.id]) for each in read_claims(store.folder) if each.id in made]
