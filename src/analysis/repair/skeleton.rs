//! Gives the copy the folders and the small files that a server needs, and leaves out what belongs to the
//! original's own server.

use std::{io, path::Path};

use super::{
    report::{LOST_ROWS_FILE, RepairAction, RepairStep},
    script::SCRIPT_FILE,
    state::Repair,
};
use crate::{
    base::{
        finding::defect,
        types::{Count, printable},
    },
    datadir::{
        JobError,
        layout::{DEFAULT_TABLESPACE, SPILL_FOLDER, numbered, tablespace_path},
    },
    format::{
        backup,
        file_name::FileName,
        origins,
        twophase::{self, TwoPhaseState},
        wal::file_name::history_timeline,
    },
    source::{Decompressed, ReadAt, Source, join},
};

/// The folders whose files are copied.
const KEPT_FOLDERS: [&str; 8] = [
    "base",
    "global",
    "pg_commit_ts",
    "pg_multixact/members",
    "pg_multixact/offsets",
    "pg_tblspc",
    "pg_twophase",
    "pg_xact",
];

/// The folders whose files mean nothing without the original's WAL, or after a restart.
const EMPTIED_FOLDERS: [&str; 12] = [
    "pg_dynshmem",
    "pg_logical/mappings",
    "pg_logical/snapshots",
    "pg_notify",
    "pg_replslot",
    "pg_serial",
    "pg_snapshots",
    "pg_stat",
    "pg_stat_tmp",
    "pg_subtrans",
    "pg_wal",
    "pg_wal/archive_status",
];

const LEFT_OUT: [&str; 16] = [
    backup::LABEL,
    backup::TABLESPACE_MAP,
    "backup_label.old",
    "backup_manifest",
    "tablespace_map.old",
    "current_logfiles",
    "lost+found",
    "postmaster.opts",
    "postmaster.pid",
    "promote",
    "recovery.conf",
    "recovery.signal",
    "standby.signal",
    "tablespaces",
    LOST_ROWS_FILE,
    SCRIPT_FILE,
];

impl Repair<'_> {
    /// Does all that needs no catalog and no page.
    pub(super) fn make_skeleton(&mut self) {
        let (original, files) = (&*self.original.cluster.directory.source, self.copy.files.clone());
        self.note_slots(original);
        let missing: Vec<_> = KEPT_FOLDERS
            .into_iter()
            .chain(EMPTIED_FOLDERS)
            .filter(|folder| {
                original
                    .list(folder)
                    .is_err_and(|error| error.kind() != io::ErrorKind::PermissionDenied)
            })
            .collect();
        if let Some(first) = missing.first() {
            self.plan.steps.push(RepairStep::at(
                RepairAction::MakeFile,
                *first,
                format!("Made the missing folders: {}.", missing.join(", ")),
            ));
        }
        LEFT_OUT.into_iter().chain(EMPTIED_FOLDERS).for_each(|path| files.remove(path));
        KEPT_FOLDERS
            .into_iter()
            .chain(EMPTIED_FOLDERS)
            .for_each(|folder| files.make_folder(folder));
        if self.copy.dialect.summarizes_wal() {
            files.make_folder("pg_wal/summaries");
        }
        for name in original
            .list("pg_wal")
            .unwrap_or_default()
            .iter()
            .filter(|name| history_timeline(name).is_some())
        {
            let path = join("pg_wal", name);
            // An archive may have compressed it.
            let mut bytes = vec![0; 1 << 20];
            let len = original
                .open(&path)
                .and_then(Decompressed::new)
                .and_then(|file| file.read_at(&mut bytes, 0));
            len.into_iter().for_each(|len| {
                files.write(
                    &path[..path.find(".history").unwrap_or_default() + ".history".len()],
                    &bytes[..len],
                )
            });
        }
        self.leave_out_temporary_files();
        self.leave_out_damaged_state();
        self.write_version("");
        self.write_configuration();
    }

    /// Reports the folders whose files cannot be found, and so are not in the copy. Fails if a permission is all
    /// that hides files which a server needs.
    pub(super) fn report_unreadable_folders(&mut self) -> Result<(), JobError> {
        let mut unreadable = Vec::new();
        self.copy.entries(|path, error| unreadable.push((path.to_owned(), error)));
        for (path, error) in unreadable {
            let is_needed = KEPT_FOLDERS.iter().any(|kept| {
                Path::new(&path).starts_with(kept) || Path::new(kept).starts_with(&path)
            });
            if is_needed && error.kind() == io::ErrorKind::PermissionDenied {
                return Err(JobError::from_io(
                    self.original.cluster.storage.source.describe(&path),
                    error,
                ));
            }
            let defect = defect!(
                ReadFailed,
                "the file or folder cannot be read, so the copy lacks its contents: {error}"
            );
            self.plan.lose_anywhere(
                &path,
                defect,
                "If the contents matter, make them readable and repair again.",
            );
        }
        Ok(())
    }

    fn note_slots(&mut self, original: &dyn Source) {
        let slots = original.list("pg_replslot").unwrap_or_default();
        if !slots.is_empty() {
            let (count, names) = (Count(slots.len(), "replication slot"), slots.join(", "));
            let description =
                format!("Left out {count}, because the copy has new WAL: {}.", printable(&names));
            self.plan.steps.push(RepairStep::at(
                RepairAction::LeaveOut,
                "pg_replslot",
                description,
            ));
        }
    }

    /// Makes `PG_VERSION` in `folder` right.
    pub(super) fn write_version(&mut self, folder: &str) {
        let (path, major) = (join(folder, "PG_VERSION"), self.copy.dialect.major().to_string());
        if !self
            .copy
            .files
            .read_up_to(&path, 32)
            .is_ok_and(|text| text.trim_ascii() == major.as_bytes())
        {
            self.copy.files.write(&path, format!("{major}\n").as_bytes());
            self.plan.steps.push(RepairStep::at(
                RepairAction::MakeFile,
                path,
                "Made the file again.",
            ));
        }
    }

    /// Also leaves out what other versions keep in the same tablespaces.
    fn leave_out_temporary_files(&self) {
        let (files, dialect) = (&self.copy.files, self.copy.dialect);
        let remove_from = |folder: &str, is_unwanted: &dyn Fn(&str) -> bool| {
            let names = files.list(folder).unwrap_or_default();
            names
                .iter()
                .filter(|name| is_unwanted(name))
                .for_each(|name| files.remove(&join(folder, name)));
        };
        let is_temporary = |name: &str| {
            name.starts_with(SPILL_FOLDER)
                || name.starts_with("pg_internal.init")
                || FileName::parse(name).is_some_and(|name| name.stem.backend.is_some())
        };
        remove_from("global", &is_temporary);
        for tablespace in numbered(files, "pg_tblspc").into_iter().chain([DEFAULT_TABLESPACE]) {
            let folder = tablespace_path(tablespace, dialect);
            remove_from(&format!("pg_tblspc/{tablespace}"), &|name| {
                name != dialect.tablespace_folder()
            });
            remove_from(&folder, &is_temporary);
            numbered(files, &folder)
                .iter()
                .for_each(|database| remove_from(&format!("{folder}/{database}"), &is_temporary));
        }
    }

    /// The server does not start with a damaged file of a prepared transaction, or of the replication origins.
    fn leave_out_damaged_state(&mut self) {
        let files = &self.copy.files;
        if files
            .read_up_to(origins::PATH, origins::MAX_ORIGINS_FILE_LEN)
            .is_ok_and(|file| origins::verify(&file).is_err())
        {
            files.remove(origins::PATH);
            let description =
                "Left out the damaged file. Subscriptions no longer know how far they had come.";
            self.plan.steps.push(RepairStep::at(
                RepairAction::LeaveOut,
                origins::PATH,
                description,
            ));
        }
        for name in files.list(twophase::FOLDER).unwrap_or_default() {
            let (Some(xid), path) = (twophase::xid_in_name(&name), join(twophase::FOLDER, &name))
            else {
                continue;
            };
            if !files
                .read_up_to(&path, 1 << 30)
                .is_ok_and(|file| TwoPhaseState::read(&file, self.copy.dialect).is_ok())
            {
                files.remove(&path);
                let step = RepairStep::at(
                    RepairAction::AssumeAborted,
                    &path,
                    "Left out the damaged file, which rolls its prepared transaction back.",
                );
                self.plan.steps.push(RepairStep { xids: vec![xid], ..step.losing(None) });
                let defect = defect!(
                    TwoPhaseDamaged,
                    "prepared transaction {xid} is rolled back in the copy, because its file is damaged"
                );
                self.plan.lose_anywhere(&path, defect, "Ask the transaction manager whether it was to commit. If so, make its changes again.");
            }
        }
    }
}
