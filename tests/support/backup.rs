//! Base backups and standbys of a running server.

use std::{fs, io, os::unix, path::Path};

use super::{
    server::{Server, hand_over, stdout_of},
    wal::segments,
};

/// The folders that a backup must have, but whose contents it leaves out.
const EMPTIED: [&str; 4] = ["pg_wal", "pg_replslot", "pg_dynshmem", "pg_stat_tmp"];

impl Server {
    /// Makes a plain backup with its WAL. A tablespace is copied to a folder beside it.
    pub fn back_up_to(&self, target: &Path) {
        if !self.installation.is_full() {
            return self.copy_as_backup(target);
        }
        let mut command = self.command("pg_basebackup");
        // The check of the checksums fails on the names of zheap's undo files.
        command
            .args(["--checkpoint=fast", "--no-sync", "--no-verify-checksums", "--pgdata"])
            .arg(target);
        for link in fs::read_dir(self.pgdata().join("pg_tblspc")).unwrap() {
            let link = link.unwrap();
            let old = fs::read_link(link.path()).unwrap();
            let new = format!("{} {}", target.display(), link.file_name().display());
            command.arg(format!("--tablespace-mapping={}={new}", old.display()));
        }
        stdout_of(&mut command);
    }

    /// The steps of the manual's "Making a Base Backup Using the Low Level API".
    fn copy_as_backup(&self, target: &Path) {
        let client = &mut self.connect("postgres");
        // The slot keeps the WAL until it has been copied.
        let start = "SELECT pg_create_physical_replication_slot('backup', true, true);
                     SELECT pg_backup_start('test', true)";
        client.batch_execute(start).unwrap();
        copy_moving_files(&self.pgdata(), target, target);
        let stop = client
            .query_one("SELECT labelfile, pg_walfile_name(lsn) FROM pg_backup_stop(false)", &[])
            .unwrap();
        fs::write(target.join("backup_label"), stop.get::<_, &str>(0)).unwrap();
        hand_over(&target.join("backup_label"));
        copy_moving_files(&self.pgdata().join("pg_wal"), &target.join("pg_wal"), target);
        // A later segment may have been copied while the server was writing it.
        let (last, wal): (String, _) = (stop.get(1), target.join("pg_wal"));
        for name in segments(&wal).into_iter().filter(|name| *name > last) {
            fs::remove_file(wal.join(name)).unwrap();
        }
        client.batch_execute("SELECT pg_drop_replication_slot('backup')").unwrap();
    }

    /// A server on a new backup of this server. It is not yet started.
    pub fn restored(&self) -> Self {
        let restored = Self::without_cluster(&self.installation);
        self.back_up_to(&restored.pgdata());
        restored.configure(&format!("unix_socket_directories = '{}'", restored.home().display()));
        restored
    }

    /// A standby that streams from this server, through a new slot if one is named. It is not yet
    /// started.
    pub fn standby(&self, slot: Option<&str>) -> Self {
        if let Some(slot) = slot {
            self.value(&format!("pg_create_physical_replication_slot('{slot}', true)"));
        }
        let standby = self.restored();
        fs::write(standby.pgdata().join("standby.signal"), "").unwrap();
        standby.configure(&format!(
            "primary_conninfo = '{}'\nprimary_slot_name = '{}'",
            self.conninfo("postgres"),
            slot.unwrap_or_default()
        ));
        standby
    }
}

/// Copies a folder in which the server is adding and removing files.
fn copy_moving_files(from: &Path, to: &Path, backup: &Path) {
    fs::create_dir_all(to).unwrap();
    fs::set_permissions(to, unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    hand_over(to);
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (name, kind) = (entry.file_name().into_string().unwrap(), entry.file_type().unwrap());
        let target = to.join(&name);
        if kind.is_symlink() {
            let beside = format!("{} {name}", backup.display());
            copy_moving_files(&entry.path(), beside.as_ref(), backup);
            unix::fs::symlink(beside, target).unwrap();
        } else if EMPTIED.contains(&name.as_str()) {
            fs::create_dir(&target).unwrap();
            hand_over(&target);
        } else if kind.is_dir() {
            copy_moving_files(&entry.path(), &target, backup);
        } else if !name.starts_with("postmaster.") {
            match fs::copy(entry.path(), &target) {
                Ok(_) => hand_over(&target),
                Err(error) => assert_eq!(error.kind(), io::ErrorKind::NotFound, "{name}"),
            }
        }
    }
}
