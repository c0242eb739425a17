//! Saving files so that a file gets its final name only when it is complete.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use tempfile::{Builder, NamedTempFile};

use super::output_folder::unwritable;
use crate::datadir::JobError;

/// A running export lists its saved files in a file whose name starts with this, and locks that
/// file.
const LIST_PREFIX: &str = ".pgstrata-unfinished-";
const PART_SUFFIX: &str = ".part";

fn temporary_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    Builder::new()
        .prefix(".pgstrata-")
        .suffix(PART_SUFFIX)
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)
}

/// Saves `contents` as a new file, and fails if `path` exists. The contents may be rows, so the
/// file gets mode 0600, like a data file.
pub fn save_new(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = temporary_beside(path, 0o600)?;
    file.write_all(contents)?;
    file.persist_noclobber(path).map(drop).map_err(|failure| failure.error)
}

/// The file that a report will be saved in. An existing file is replaced only when the new report
/// is completely written.
pub struct ReportFile<'a> {
    /// The path as the user gave it.
    name: &'a Path,
    target: PathBuf,
}

impl<'a> ReportFile<'a> {
    /// Checks that a report can be saved at `name`, so that a command fails before it does its
    /// work.
    pub fn prepare(name: &'a Path) -> Result<Self, JobError> {
        let report = Self { name, target: fs::canonicalize(name).unwrap_or_else(|_| name.into()) };
        let test = match report.target.is_dir() {
            true => Err(rustix::io::Errno::ISDIR.into()),
            false if report.is_stream() => Ok(()),
            false => temporary_beside(&report.target, 0o600).map(drop),
        };
        test.map(|()| report).map_err(|cause| unwritable(name, &cause))
    }

    /// Whether the target is a device or a pipe, such as `/dev/stdout`.
    fn is_stream(&self) -> bool {
        self.target.metadata().is_ok_and(|file| !file.is_file())
    }

    /// Writes the report. A file that it replaces passes on its permissions.
    pub fn save(self, contents: &str) -> Result<(), JobError> {
        let replace = || {
            let mut file = temporary_beside(&self.target, 0o666)?;
            file.write_all(contents.as_bytes())?;
            if let Ok(old) = self.target.metadata() {
                file.as_file().set_permissions(old.permissions())?;
            }
            file.persist(&self.target).map(drop).map_err(|failure| failure.error)
        };
        let saved = if self.is_stream() { fs::write(&self.target, contents) } else { replace() };
        saved.map_err(|cause| unwritable(self.name, &cause))
    }
}

/// A folder that one run fills with many files.
///
/// No file is overwritten, except the files of an earlier run that was interrupted. Each run keeps
/// a locked list of the files that it has saved, and removes the list when it succeeds. So an
/// unlocked list belongs to an interrupted run.
pub struct ExportFolder {
    folder: PathBuf,
    list: File,
    list_path: PathBuf,
    /// The files that interrupted runs saved.
    replaceable: HashSet<PathBuf>,
}

impl ExportFolder {
    /// Starts an export to `folder`. Fails now if one of `paths` exists and may not be replaced, so
    /// that the run does not stop halfway.
    pub fn open(folder: &Path, mut paths: impl Iterator<Item = PathBuf>) -> Result<Self, JobError> {
        let failed = |cause| unwritable(folder, &cause);
        let interrupted = interrupted_runs(folder).map_err(failed)?;
        let names: Vec<u8> = interrupted.iter().flat_map(|(.., names)| names).copied().collect();
        let replaceable: HashSet<_> = names
            .split(|&byte| byte == b'\n')
            .map(|name| folder.join(OsStr::from_bytes(name)))
            .collect();
        if let Some(taken) = paths.find(|path| is_taken(path, &replaceable)) {
            return Err(unwritable(&taken, &rustix::io::Errno::EXIST.into()));
        }
        let start = || {
            let (mut list, list_path) =
                Builder::new().prefix(LIST_PREFIX).tempfile_in(folder)?.keep()?;
            // On a file system without locks, a concurrent run may think this one was interrupted.
            list.try_lock().ok();
            list.write_all(&names)?;
            for (path, ..) in &interrupted {
                remove_with_partial_files(folder, path)?;
            }
            Ok(Self { folder: folder.into(), list, list_path, replaceable })
        };
        start().map_err(failed)
    }

    /// Whether `path` exists, and may not be replaced.
    pub fn is_taken(&self, path: &Path) -> bool {
        is_taken(path, &self.replaceable)
    }

    /// Lets `write` fill a temporary file, and then renames that file to `path`.
    pub fn save<T>(
        &self,
        path: &Path,
        write: impl FnOnce(&mut File) -> io::Result<T>,
    ) -> Result<T, JobError> {
        let save = || {
            let name = self.list_path.file_name().unwrap_or_default();
            let mut file =
                Builder::new().prefix(name).suffix(PART_SUFFIX).tempfile_in(&self.folder)?;
            let outcome = write(file.as_file_mut())?;
            (&self.list)
                .write_all(&[path.file_name().unwrap_or_default().as_bytes(), b"\n"].concat())?;
            match self.replaceable.contains(path) {
                true => file.persist(path)?,
                false => file.persist_noclobber(path)?,
            };
            Ok(outcome)
        };
        save().map_err(|cause| unwritable(path, &cause))
    }

    /// Ends the export. No later run will overwrite its files.
    pub fn finish(self) -> Result<(), JobError> {
        fs::remove_file(&self.list_path).map_err(|cause| unwritable(&self.folder, &cause))
    }
}

impl Drop for ExportFolder {
    fn drop(&mut self) {
        if self.list.metadata().is_ok_and(|list| list.len() == 0) {
            fs::remove_file(&self.list_path).ok();
        }
    }
}

fn is_taken(path: &Path, replaceable: &HashSet<PathBuf>) -> bool {
    !replaceable.contains(path) && path.symlink_metadata().is_ok()
}

/// Removes the `list` of an interrupted run, and the temporary files of that run. Their names start with its name.
fn remove_with_partial_files(folder: &Path, list: &Path) -> io::Result<()> {
    let start = list.file_name().unwrap_or_default().as_bytes();
    let own = fs::read_dir(folder)?
        .flatten()
        .filter(|entry| entry.file_name().as_bytes().starts_with(start));
    own.into_iter().try_for_each(|entry| fs::remove_file(entry.path()))
}

/// The lists that interrupted runs left in `folder`: the path, the open file and the contents of
/// each. The open file holds a lock, so that no other run takes over the same list.
fn interrupted_runs(folder: &Path) -> io::Result<Vec<(PathBuf, File, Vec<u8>)>> {
    let mut runs = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(LIST_PREFIX)
            && !name.ends_with(PART_SUFFIX)
            && let Ok(mut list) = File::options().read(true).write(true).open(entry.path())
            && !matches!(list.try_lock(), Err(fs::TryLockError::WouldBlock))
        {
            let mut names = Vec::new();
            list.read_to_end(&mut names)?;
            runs.push((entry.path(), list, names));
        }
    }
    Ok(runs)
}
