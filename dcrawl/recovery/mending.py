"""Mending a folder that this process holds.

Every new file is written beside the state first. One commit then records them all as the recovery's; for a state that
is rebuilt, that is the moment when it takes the old one's place. So a kill leaves the folder as it was, or with
only moves and a seal to be made, which `sealing.py` does.
"""

from collections.abc import Iterator
from contextlib import closing

from dcrawl.audit.ledger_csv import COLUMNS
from dcrawl.audit.quotes import id_of
from dcrawl.job.model import Job
from dcrawl.masking import NO_SECRETS
from dcrawl.protocols.urls import key_of
from dcrawl.recovery import state as states
from dcrawl.recovery.past import PastRuns
from dcrawl.recovery.redactions import Redactions
from dcrawl.recovery.report import REPORT_NAME, Loss, Mended, Recovery
from dcrawl.recovery.rows import rebuilding
from dcrawl.recovery.rows.remains import Remains
from dcrawl.recovery.rows.stock import url_in
from dcrawl.recovery.run_files import lost_run_files, stage_run_files
from dcrawl.recovery.setting_aside import SetAside
from dcrawl.recovery.survey.damage import MISSING, Damage
from dcrawl.recovery.survey.derived import csv_faults, derived_faults, has_stale_csv
from dcrawl.recovery.warcs import mend_warc
from dcrawl.store import files
from dcrawl.store.adoption import sign_files, sign_staged_rows
from dcrawl.store.folder import Folder
from dcrawl.store.layout import WARC_FOLDER, json_text
from dcrawl.store.migrations.parts import lacks_columns
from dcrawl.store.signatures import run_subject
from dcrawl.store.state.interface import State
from dcrawl.store.state.runs import RECOVERY, REDACTED_BEFORE, RunRecord
from dcrawl.store.warc.salvage import LostSpans
from dcrawl.tables import BLOCKERS, DOCUMENTS, FORMAT_VERSION, LEDGER
from dcrawl.wording import plural

_AFRESH = "rebuilt; the next run begins a new pass"


class Mending:
    """Stages what is to replace the damaged files, and records it in a state that is either sound or empty."""

    def __init__(self, folder: Folder, damage: Damage, state: State, job: Job | None) -> None:
        self._folder, self._damage, self._state, self._job = folder, damage, state, job
        self._past = PastRuns(damage, folder.root, job)
        self._redactions = Redactions(damage, self._past, folder.root)
        self._report = Recovery()
        self.aside = SetAside(folder, damage, self._redactions, self._report)
        self._staged: list[str] = []

    def prepare(self) -> None:
        """It commits nothing."""
        damage, state = self._damage, self._state
        if damage.state.fault:
            self._report.mended.append(Mended("state", damage.state.fault, _AFRESH))
            states.restore_runs(state, damage, self._past)
        state.db.execute_many("INSERT OR IGNORE INTO redactions VALUES (?, ?, ?, ?)", self._redactions.rows)
        state.settle_buffers()
        run = self._new_run()
        self._stage_manifests()
        torn = list(self._stage_warcs())
        secrets = self._job.secrets if self._job else NO_SECRETS
        with closing(Remains(self._folder, damage, self._past, self._redactions, state, secrets)) as remains:
            self._stage_rows(remains, run.id, torn)
            self._note_derived(remains, run)
        self._set_strangers_aside(run)
        self._record(run)

    def _new_run(self) -> RunRecord:
        """Runs are sealed in the order of their ids, so it comes before any that was stopped."""
        runs, past = self._state.runs, self._past
        job = past.job(past.ids[-1]) if past.ids else past.given_job()
        own = {"name": job["name"], "ledger_csv": job["ledger_csv"], "sources": [], RECOVERY: {}}
        own |= {REDACTED_BEFORE: self._redactions.rows} if self._redactions else {}
        stopped = [self._damage.state.runs[run_id] for run_id in self._damage.state.open_runs]
        run = runs.new_before(stopped[0], own) if stopped else runs.new(own, [])
        run.starts, self._report.run_id = 1, run.id
        return run

    def _stage_manifests(self) -> None:
        seals = self._damage.seals
        for run_id, text in sorted(seals.written.items()):
            path = self._folder.manifest(run_id)
            self.aside.keep(name := self._folder.relative(path))
            with files.creating(self._folder.staged(name)) as file:
                file.write(text)
            remedy = "written anew for the files that are left" if run_id in seals.relisted else "restored exactly"
            self._note(Mended(name, "damaged" if path.exists() else MISSING, remedy))

    def _stage_warcs(self) -> Iterator[str]:
        """Gives those that have lost records."""
        for name, damage in self._damage.broken.items():
            if name.startswith(f"{WARC_FOLDER}/"):
                with files.creating(self._folder.staged(name)) as file:
                    result = mend_warc(self._damage, self._redactions, name, self._folder.root / name, file)
                self.aside.keep(name, is_from_before_redaction=result.held_redacted)
                self._note(Mended(name, damage, f"rebuilt with {plural(result.kept, 'record')}"))
                if result.has_gaps:
                    yield name

    def _stage_rows(self, remains: Remains, run_id: str, torn: list[str]) -> None:
        damage, report = self._damage, self._report
        rebuilding.rebuild_rows(remains)
        if damage.state.fault:
            states.restore_versions(remains)
        else:
            states.mark_lost(remains)
            states.mark_unrecorded(remains)
        states.ask_for_all(self._state, remains.incomplete_sources)
        rebuilding.broken_claims(remains)
        unproved = list(self._lost_replies(remains, torn))
        for mended in [*rebuilding.stage_parts(remains, run_id), *stage_run_files(remains)]:
            if mended.path in damage.broken:
                self.aside.keep_listed(mended.path)
            self._note(mended)
        report.lost += [*remains.losses, *rebuilding.uncounted_losses(remains), *unproved, *lost_run_files(remains)]

    def _lost_replies(self, remains: Remains, torn: list[str]) -> Iterator[Loss]:
        spans, db = {name: LostSpans(self._folder.staged(name)) for name in torn}, self._state.db
        losses = {name: Loss("replies", name, "") for name in torn}
        for table in remains.tables if torn else ():
            named_by = ["doc_id", "url"] if table == DOCUMENTS.name else ["url"] if table == BLOCKERS.name else []
            named_by = ["source", "key", "version", "fetched_from"] if "/" in table else named_by
            for row in remains.all_rows(table, [*named_by, "warc_file", "warc_offset"]) if named_by else ():
                if row["warc_file"] in spans and row["warc_offset"] in spans[row["warc_file"]]:
                    id_ = id_of({**row, "data": None}) if "key" in row else row.get("doc_id")
                    losses[row["warc_file"]].rows.append({"id": id_, "url": url_in(row)})
                    db.execute("UPDATE recrawl_cache SET rules = NULL WHERE key = ?", key_of(url_in(row)))
        for name, loss in losses.items():
            offsets = db.execute("SELECT warc_offset FROM revisit_index WHERE warc_file = ?", name).fetchall()
            self._state.revisit_index.forget(name, [offset for (offset,) in offsets if offset in spans[name]])
            # A killed run leaves half a record, which was never part of the collection.
            if loss.rows or self._damage.files[name].run not in self._damage.seals.adopted:
                kept = f"; {plural(len(loss.rows), 'row is', 'rows are')} kept, but can no longer be proved"
                some = "all" if self._damage.broken[name] == MISSING else "some"
                yield Loss("replies", name, f"{some} of its records{kept * bool(loss.rows)}", loss.rows)

    def _note_derived(self, remains: Remains, run: RunRecord) -> None:
        """They are written when the run is sealed."""
        faults = derived_faults(self._folder, self._damage)
        if run.job["ledger_csv"]:
            faults |= csv_faults(self._folder, self._damage, remains.all_rows(LEDGER.name, COLUMNS))
        elif has_stale_csv(self._folder, self._damage):
            self.aside.keep_csv()
            self._report.mended.append(Mended(self._folder.ledger_csv.name, "from before it was turned off", "removed"))
        for name, damage in faults.items():
            self.aside.keep_csv() if name == self._folder.ledger_csv.name else self.aside.keep(name)
            self._report.mended.append(Mended(name, damage, "written again"))

    def _set_strangers_aside(self, run: RunRecord) -> None:
        """They are removed when the run is sealed."""
        for name in self._damage.strangers:
            self.aside.keep(name)
            self._report.mended.append(Mended(name, "not vouched for by any run", "removed"))
        for name in self._damage.leftovers:
            self.aside.keep_leftover(name)
            self._report.mended.append(Mended(name, "merged into another part", "removed"))
        unwanted = [*self._damage.strangers, *self._damage.leftovers]
        run.job[RECOVERY]["removes"] = [name for name in unwanted if name not in self._staged]

    def _note(self, mended: Mended) -> None:
        self._report.mended.append(mended)
        self._staged.append(mended.path)

    def _record(self, run: RunRecord) -> None:
        """What a stopped run wrote stays that run's, for its own manifest to list."""
        folder, damage, db = self._folder, self._damage, self._state.db
        with files.creating(folder.staged(report := f"runs/{run.id}/{REPORT_NAME}")) as file:
            file.write(json_text(self._report.as_json()).encode())
        files.sync(folder.staging)
        for name in (*self._staged, report):
            owner = damage.files[name].run if name in damage.files else None
            path = folder.staged(name)
            db.record_file(
                name, owner if owner in damage.state.open_runs else run.id, path.stat().st_size, files.sha256_of(path)
            )
        self._state.runs.save(run)
        self._sign_what_was_accepted()
        if damage.state.fault and (version := self._earlier_format()):
            db.execute("INSERT INTO pending_migration VALUES (?)", version)

    def _sign_what_was_accepted(self) -> None:
        """As any command that writes does: a stopped run of format 1, and what the user has given their word for."""
        damage, db = self._damage, self._state.db
        for run in self._state.runs.all() if db.signatures.key else ():
            manifest = damage.seals.manifests.get(run.id)
            if run.id in damage.state.open_runs or (
                manifest and not (damage.is_strict or manifest.has_right_signature)
            ):
                job = db.value("SELECT job FROM runs WHERE id = ?", run.id)
                db.signatures.sign(run_subject(run.id), job, manifest.sha256 if manifest else None)
                sign_files(db, run.id)
        sign_staged_rows(db)

    def _earlier_format(self) -> int | None:
        """That which the folder is still to be migrated from."""
        damage = self._damage
        versions = [
            each.format_version for run, each in damage.seals.manifests.items() if run not in damage.seals.relisted
        ]
        is_outdated = any(lacks_columns(part) for table in damage.tables for part in damage.parts(table))
        return 1 if is_outdated else versions[-1] if versions and versions[-1] < FORMAT_VERSION else None
