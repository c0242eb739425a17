//! Saving files so that none has its final name until it is whole.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use tempfile::{Builder, NamedTempFile};

use super::folder::unwritable;
use crate::datadir::JobError;

/// An export that is under way keeps a list of this name, and locks it.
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

/// Never over a file that is there already. It may hold rows, so it is as private as a data file.
pub fn save_new(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = temporary_beside(path, 0o600)?;
    file.write_all(contents)?;
    file.persist_noclobber(path).map(drop).map_err(|failure| failure.error)
}

/// A report that replaces whatever has its name, once it is whole.
pub struct Report<'a> {
    /// As the user gave it.
    name: &'a Path,
    target: PathBuf,
}

impl<'a> Report<'a> {
    /// Fails now, before the work is done, if it could not be saved.
    pub fn prepare(name: &'a Path) -> Result<Self, JobError> {
        let report = Self { name, target: fs::canonicalize(name).unwrap_or_else(|_| name.into()) };
        let test = match report.target.is_dir() {
            true => Err(rustix::io::Errno::ISDIR.into()),
            false if report.is_stream() => Ok(()),
            false => temporary_beside(&report.target, 0o600).map(drop),
        };
        test.map(|()| report).map_err(|cause| unwritable(name, &cause))
    }

    /// Such as `/dev/stdout`.
    fn is_stream(&self) -> bool {
        self.target.metadata().is_ok_and(|file| !file.is_file())
    }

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
/// No file is overwritten, except those of an earlier run that was interrupted. Each run lists the
/// files that it has saved, and removes its list when it ends well. So a list that nobody has locked
/// is an interrupted run's.
pub struct ExportFolder {
    folder: PathBuf,
    list: File,
    list_path: PathBuf,
    /// The files that interrupted runs saved.
    replaceable: HashSet<PathBuf>,
}

impl ExportFolder {
    /// Fails now if any of `paths` is taken, so that the run does not stop half way.
    pub fn open(folder: &Path, paths: impl Iterator<Item = PathBuf>) -> Result<Self, JobError> {
        let failed = |cause| unwritable(folder, &cause);
        let interrupted = interrupted_runs(folder).map_err(failed)?;
        let names: Vec<u8> = interrupted.iter().flat_map(|(.., names)| names).copied().collect();
        let replaceable: HashSet<_> = names
            .split(|&byte| byte == b'\n')
            .map(|name| folder.join(OsStr::from_bytes(name)))
            .collect();
        let mut others = paths.filter(|path| !replaceable.contains(path));
        if let Some(taken) = others.find(|path| path.symlink_metadata().is_ok()) {
            return Err(unwritable(&taken, &rustix::io::Errno::EXIST.into()));
        }
        let start = || {
            let (mut list, list_path) =
                Builder::new().prefix(LIST_PREFIX).tempfile_in(folder)?.keep()?;
            // Where a file system has no locks, a run beside this one may take it for interrupted.
            list.try_lock().ok();
            list.write_all(&names)?;
            for (path, ..) in &interrupted {
                fs::remove_file(partial_file_of(path)).ok();
                fs::remove_file(path)?;
            }
            Ok(Self { folder: folder.into(), list, list_path, replaceable })
        };
        start().map_err(failed)
    }

    pub fn save<T>(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut File) -> io::Result<T>,
    ) -> Result<T, JobError> {
        let save = || {
            let name = partial_file_of(&self.list_path);
            let name = name.file_name().unwrap_or_default();
            let mut file = Builder::new().prefix(name).rand_bytes(0).tempfile_in(&self.folder)?;
            let outcome = write(file.as_file_mut())?;
            self.list
                .write_all(&[path.file_name().unwrap_or_default().as_bytes(), b"\n"].concat())?;
            match self.replaceable.contains(path) {
                true => file.persist(path)?,
                false => file.persist_noclobber(path)?,
            };
            Ok(outcome)
        };
        save().map_err(|cause| unwritable(path, &cause))
    }

    /// From now on, its files are never overwritten.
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

/// The file that a run is writing.
fn partial_file_of(list: &Path) -> PathBuf {
    list.with_added_extension(&PART_SUFFIX[1..])
}

/// Each list with its lock, which keeps another run from taking it over too, and its contents.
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
