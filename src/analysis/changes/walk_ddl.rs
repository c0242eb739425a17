//! The part of the walk that follows the changes to the catalogs.

use std::sync::Arc;

use super::{
    commits::Commit,
    database::ChangedTable,
    removed_rows,
    tuple_change::TupleChange,
    walk::{ChangeEvent, CommitWalk, FileUse},
};
use crate::{
    base::{
        finding::Defect,
        types::{Lsn, LsnRange, Oid, UndoPtr},
    },
    cluster::{Catalog, CatalogEdit, DdlAction, DdlChange},
    datadir::JobError,
};

impl CommitWalk<'_> {
    /// Applies a change to a catalog, and emits a TRUNCATE that it means.
    pub(super) fn catalog_change(
        &mut self,
        commit: &Commit,
        catalog: Oid,
        change: TupleChange,
    ) -> Result<(), JobError> {
        if Catalog::FOR_NAMES.iter().chain([&Catalog::DATABASE]).any(|one| one.oid == catalog) {
            self.forget_names(commit);
        }
        let lsns = LsnRange { start_lsn: change.lsn, end_lsn: commit.lsn };
        let mut find =
            |tid| self.catalog_tuples.find(change.file, tid, lsns).ok().flatten().map(Vec::from);
        let [old, new] = [change.old, change.new].map(|tid| tid.and_then(&mut find));
        let dialect = self.search.past.disk.dialect;
        let edit = CatalogEdit {
            catalog,
            lsn: change.lsn,
            old: old.as_deref(),
            new: new.as_deref(),
            dialect,
        };
        let is_whole =
            old.is_some() == change.old.is_some() && new.is_some() == change.new.is_some();
        let applied = match self.databases.get(&change.file.reldatabase) {
            Some(Some(_)) if is_whole => self.apply(commit, change.file.reldatabase, edit)?,
            Some(Some(_)) => self.apply(
                commit,
                change.file.reldatabase,
                CatalogEdit { old: edit.old.filter(|_| change.new.is_none()), ..edit },
            )?,
            _ => match DdlChange::of_database(edit) {
                Ok(Some(ddl)) if commit.is_chosen && is_whole && !self.filter.is_active() => {
                    let is_wanted = self
                        .search
                        .input
                        .dbname
                        .as_ref()
                        .is_none_or(|name| ddl.object.name.as_ref() == Some(name));
                    return if is_wanted {
                        self.emit(commit, ChangeEvent::Ddl(ddl))
                    } else {
                        Ok(())
                    };
                }
                described => described.map(drop),
            },
        };
        if !is_whole || applied.is_err() {
            self.shortfalls.of_catalog_row(commit, change.file, applied.err());
        }
        Ok(())
    }

    /// Makes the tables read the names in their values again, as they are after `commit`.
    pub(super) fn forget_names(&mut self, commit: &Commit) {
        self.databases
            .values_mut()
            .flatten()
            .for_each(|one| one.catalogs.forget_names(commit.end_lsn));
        self.files.retain(|(_, file_use)| !matches!(file_use, FileUse::Table(_)));
    }

    /// The inner error means that a tuple is not a row of its catalog.
    fn apply(
        &mut self,
        commit: &Commit,
        oid: Oid,
        edit: CatalogEdit,
    ) -> Result<Result<(), Defect>, JobError> {
        let (past, database) =
            (&self.search.past, self.databases.get_mut(&oid).and_then(Option::as_mut));
        let database = database.expect("its catalog's file was looked up");
        // A partition that is dropped or detached loses its parent first.
        if let Some(table) = database.catalogs.detached_by(edit) {
            database.is_wanted(table, &mut self.filter);
        }
        let truncated = database
            .catalogs
            .truncated_by(edit)
            .filter(|&table| commit.is_chosen && database.is_wanted(table, &mut self.filter));
        if let Some(table) = truncated.and_then(|table| database.table(table, past)) {
            self.describe_ddl(commit)?;
            self.shortfalls.of_table(&table)?;
            self.truncate(commit, &table, edit.lsn)?;
        }
        self.files.retain(|(_, file_use)| matches!(file_use, FileUse::Catalog(_)));
        self.touched = Some(oid);
        let database = self.databases.get_mut(&oid).and_then(Option::as_mut);
        Ok(database.expect("it was just there").catalogs.apply(edit))
    }

    /// Emits a TRUNCATE. For an undo, also emits each row that it removed.
    pub(super) fn truncate(
        &mut self,
        commit: &Commit,
        table: &Arc<ChangedTable>,
        lsn: Lsn,
    ) -> Result<(), JobError> {
        self.shortfalls.of_new_file(commit, &table.definition.identity);
        self.emit(commit, ChangeEvent::Truncate(table, lsn))?;
        if self.search.options.is_undo && table.present.is_some() {
            self.emit_removed_rows(commit, table, lsn)?;
        }
        self.tuples.iter_mut().for_each(|tuples| tuples.forget(table.definition.file));
        Ok(())
    }

    /// Emits the deletion of each row that the TRUNCATE at `lsn` removed.
    fn emit_removed_rows(
        &mut self,
        commit: &Commit,
        table: &Arc<ChangedTable>,
        lsn: Lsn,
    ) -> Result<(), JobError> {
        // The old file's tuples are those from before the record.
        let (file, before) = (table.definition.file, Lsn(lsn.0 - 1));
        let zheap_undo = table.method().has_undo().then_some(UndoPtr(0));
        let finding = removed_rows::visit(&self.search.past, table, lsn, &mut |tid| {
            let change = TupleChange {
                lsn: before,
                file,
                old: Some(tid),
                new: None,
                logged: None,
                zheap_undo,
            };
            (self.visit)(commit, ChangeEvent::row(table, &mut self.tuples, commit, &change))
        })?;
        finding.map_or(Ok(()), |finding| {
            let cause = format!(
                "{}: {}",
                finding.relation.qualified().unwrap_or_default(),
                finding.message
            );
            self.search.input.journal.report(finding);
            self.emit(commit, ChangeEvent::Unknown(cause))
        })
    }

    /// Emits what the changes to the catalogs since the last call mean.
    pub(super) fn describe_ddl(&mut self, commit: &Commit) -> Result<(), JobError> {
        let Some(Some(database)) = self.touched.take().and_then(|oid| self.databases.get_mut(&oid))
        else {
            return Ok(());
        };
        let mut changes = database.catalogs.take_ddl();
        changes.retain(|ddl| {
            let is_named = self.filter.is_active()
                && ddl.table == ddl.object.oid
                && self.filter.matches(&ddl.object);
            database.named.extend(ddl.table.filter(|_| is_named));
            let is_wanted = ddl.table.map_or(!self.filter.is_active(), |table| {
                database.is_wanted(table, &mut self.filter)
            });
            if ddl.action == DdlAction::Drop {
                ddl.object.oid.into_iter().for_each(|oid| database.forget(oid));
            }
            if !commit.is_chosen {
                self.shortfalls.of_later_ddl(commit, ddl);
            }
            is_wanted && commit.is_chosen
        });
        changes.into_iter().try_for_each(|ddl| {
            self.shortfalls.of_ddl(commit, &ddl);
            self.emit(commit, ChangeEvent::Ddl(ddl))
        })
    }
}
