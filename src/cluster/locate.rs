//! From the path that the user gave to the source that holds a data directory.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::Error;
use crate::{
    finding::Journal,
    progress::Progress,
    source::{Archive, ArchiveError, Directory, Source},
};

/// How far below a wrong folder, and in how many folders, to look for the right one.
const SEARCH_DEPTH: usize = 3;
const SEARCH_FOLDERS: usize = 500;

pub fn open(
    path: &Path,
    journal: &Journal,
    progress: &dyn Progress,
) -> Result<Arc<dyn Source>, Error> {
    let failed = |cause| Error::from_io(path.display().to_string(), cause);
    // A path may go on inside an archive: `copies.tar/primary`.
    if let Some(archive) = path.ancestors().find(|ancestor| ancestor.is_file()) {
        let within = path.strip_prefix(archive).unwrap_or(Path::new("")).to_string_lossy();
        return match Archive::open(archive, &within, journal, progress) {
            Ok(archive) => Ok(Arc::new(archive)),
            Err(ArchiveError::Io(cause)) => Err(failed(cause)),
            Err(cause) => Err(Error::Archive { path: path.display().to_string(), cause }),
        };
    }
    if !fs::metadata(path).map_err(failed)?.is_dir() {
        return Err(failed(io::Error::other(
            "it is a pipe or a device, and an archive must be a file",
        )));
    }
    // Shows a folder that may not be entered as that, and not as an empty one.
    fs::metadata(path.join(".")).and_then(|_| fs::read_dir(path)).map_err(failed)?;
    if !is_data_directory(path) {
        return Err(Error::NotADataDirectory {
            path: path.display().to_string(),
            advice: advise(path),
        });
    }
    Ok(Arc::new(Directory::new(path)))
}

pub fn is_data_directory(path: &Path) -> bool {
    path.join("global/pg_control").exists()
        || path.join("PG_VERSION").is_file() && path.join("global").exists()
}

/// The data directory that a file lies in, and the file's path within it.
pub fn enclosing(file: &Path) -> Option<(PathBuf, String)> {
    // As typed first: following links would lead out of `pg_tblspc`.
    let spellings = [Ok(file.to_owned()), std::path::absolute(file), fs::canonicalize(file)];
    spellings.into_iter().flatten().find_map(|file| {
        let root = file.ancestors().skip(1).find(|folder| is_data_directory(folder))?;
        let within =
            file.strip_prefix(root).ok()?.to_str().filter(|within| !within.contains(".."))?;
        let root = if root.as_os_str().is_empty() { Path::new(".") } else { root };
        Some((root.to_owned(), within.to_owned()))
    })
}

fn advise(wrong: &Path) -> String {
    let above = fs::canonicalize(wrong).ok().and_then(|path| Some(enclosing(&path)?.0));
    let found: Vec<_> = above.into_iter().chain(search_below(wrong)).take(5).collect();
    if !found.is_empty() {
        let options: Vec<_> = found.iter().map(|path| format!("-D {}", path.display())).collect();
        return format!("Try {}", options.join(", or "));
    }
    let backup = fs::read_dir(wrong).into_iter().flatten().flatten().map(|entry| entry.path());
    if let Some(base) = backup
        .into_iter()
        .find(|path| path.file_prefix().is_some_and(|name| name == "base") && path.is_file())
    {
        return format!("Try -D {}", base.display());
    }
    if wrong.join("postgresql.conf").exists() {
        return "Use the folder that data_directory names in its postgresql.conf.".into();
    }
    "Use the folder that `SHOW data_directory` names, or a tar of it.".into()
}

fn search_below(top: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut level = vec![top.to_owned()];
    for _ in 0..SEARCH_DEPTH {
        let entries = level.iter().flat_map(fs::read_dir).flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let (clusters, others): (Vec<_>, _) = folders
            .take(SEARCH_FOLDERS)
            .map(|entry| entry.path())
            .partition(|path| is_data_directory(path));
        found.extend(clusters);
        level = others;
    }
    found.sort();
    found
}
