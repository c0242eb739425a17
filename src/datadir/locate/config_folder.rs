//! From a folder that holds only the configuration, as on Debian, to its data directory.

use std::{
    ffi::OsString,
    fs, io,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

use super::config_line::ConfigLine;
use crate::{
    base::{finding::Journal, sort::Sort, types::printable},
    datadir::{error::JobError, layout::is_data_directory},
    source::{Directory, Source, Throttle},
};

const MAIN_FILE: &str = "postgresql.conf";

/// The server's `CONF_FILE_MAX_DEPTH`.
const MAX_DEPTH: usize = 10;

/// Far more than any configuration has. The limit ends includes that multiply without a loop.
const MAX_FILES: usize = 1000;
const MAX_FILE_LEN: u64 = 16 << 20;

/// Whether `folder` has postgresql.conf and no data. A partial data directory does not count,
/// because its `data_directory` could lead from a copy to the original.
pub fn is_config_folder(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).exists();
    has(MAIN_FILE) && !has("PG_VERSION") && !has("base")
}

/// The data directory that the configuration in `folder` names.
pub fn data_directory(folder: &Path, journal: &Journal) -> Result<PathBuf, JobError> {
    let main_file = folder.join(MAIN_FILE);
    let mut reader = ConfigReader { journal, files_read: 0, found: None };
    reader.read_file(&main_file, 0)?;
    let refused = |file: &Path, cause: String, advice: &str| JobError::Unsuitable {
        name: shown(file),
        cause,
        advice: advice.into(),
    };
    let Some((named, file)) = reader.found.filter(|(named, _)| !named.as_os_str().is_empty())
    else {
        return Err(refused(
            &main_file,
            "does not set data_directory, and its folder is not a data directory".into(),
            "Give -D the folder that `SHOW data_directory` names, or a tar of it.",
        ));
    };
    // The server resolves a relative path against the folder it was started in, which is unknown.
    let beside = folder.join(&named);
    let path = if !beside.exists() && is_data_directory(&named) { named } else { beside };
    let fault = match fs::metadata(path.join(".")) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => "does not exist",
        Err(cause) => return Err(JobError::from_io(shown(&path), cause)),
        Ok(_) if is_config_folder(&path) => "is not a data directory",
        Ok(_) => {
            journal.note(format!(
                "{} is a configuration folder. Its data_directory, {}, is read instead.",
                folder.display(),
                path.display()
            ));
            return Ok(path);
        }
    };
    Err(refused(
        &file,
        format!("sets data_directory to {}, which {fault}", shown(&path)),
        "Mount the disk that holds the data directory, or give -D the place where it is now.",
    ))
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

/// Follows the files as the server's `ParseConfigFile` does.
struct ConfigReader<'a> {
    journal: &'a Journal,
    files_read: usize,
    /// The last value of `data_directory`, and the file that has it.
    found: Option<(PathBuf, PathBuf)>,
}

impl ConfigReader<'_> {
    fn read_file(&mut self, file: &Path, depth: usize) -> Result<(), JobError> {
        let refused = |cause: String| JobError::Unsuitable {
            name: shown(file),
            cause,
            advice: "Give -D the data directory itself.".into(),
        };
        self.files_read += 1;
        if depth > MAX_DEPTH || self.files_read > MAX_FILES {
            return Err(refused("is included in a loop, or among too many files".into()));
        }
        let text = Directory::new(file, &Throttle::NONE).read_up_to("", MAX_FILE_LEN);
        let text = text.map_err(|cause| JobError::from_io(shown(file), cause))?;
        let folder = file.parent().unwrap_or(Path::new(""));
        for (line, number) in text.split(|&byte| byte == b'\n').zip(1_u32..) {
            let ConfigLine { name, value } = ConfigLine::parse(line);
            let value = || {
                let value = value.map(|value| PathBuf::from(OsString::from_vec(value)));
                value.ok_or_else(|| refused(format!("has a syntax error in line {number}")))
            };
            match name.as_str() {
                "data_directory" => self.found = Some((value()?, file.into())),
                "include" | "include_if_exists" | "include_dir" => {
                    self.include(&name, &folder.join(value()?), depth + 1)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn include(&mut self, directive: &str, path: &Path, depth: usize) -> Result<(), JobError> {
        if path.try_exists().is_ok_and(|exists| !exists) {
            // The server would refuse to start. It is only a note, because copies often lack an
            // empty conf.d.
            if directive != "include_if_exists" {
                self.journal.note(format!(
                    "The configuration includes {}, which does not exist. Any data_directory there is not seen.",
                    path.display()
                ));
            }
            return Ok(());
        }
        if directive != "include_dir" {
            return self.read_file(path, depth);
        }
        let names = Directory::new(path, &Throttle::NONE).list("");
        let mut names = names.map_err(|cause| JobError::from_io(shown(path), cause))?;
        names.retain(|name| name.ends_with(".conf") && !name.starts_with('.'));
        names.order();
        let mut files = names.iter().map(|name| path.join(name)).filter(|file| !file.is_dir());
        files.try_for_each(|file| self.read_file(&file, depth))
    }
}
