//! A configuration file with the files that it includes, as the server's `ParseConfigFile` reads them.

use std::{io, path::Path};

use super::{config_line::ConfigLine, error::JobError};
use crate::{
    base::{sort::Sort, types::printable},
    source::Source,
};

/// The name of the main configuration file.
pub const MAIN_FILE: &str = "postgresql.conf";

/// The server's `CONF_FILE_MAX_DEPTH`.
const MAX_DEPTH: usize = 10;

/// Far more than any configuration has. The limit ends includes that multiply without a loop.
const MAX_FILES: usize = 1000;
const MAX_FILE_LEN: u64 = 16 << 20;

/// The last value that the files give to a parameter.
pub struct ConfigValue {
    pub name: String,
    pub value: Vec<u8>,
    /// The file that has it, as messages name the file.
    pub file: String,
}

/// Collects the values of some parameters from configuration files.
pub struct ConfigReader<'a> {
    /// `None` for all parameters. A malformed line or an unreadable include is then passed over.
    wanted: Option<&'a [&'a str]>,
    files_read: usize,
    pub values: Vec<ConfigValue>,
    /// The included files and folders that must exist, and do not.
    pub missing: Vec<String>,
    /// How many lines [`Self::of_all`] has passed over.
    pub malformed_lines: usize,
}

impl<'a> ConfigReader<'a> {
    /// A reader of the `wanted` parameters, whose names must be in lower case.
    pub fn new(wanted: &'a [&'a str]) -> Self {
        Self { wanted: Some(wanted), ..Self::of_all() }
    }

    /// A reader of every parameter, which takes what it can from damaged files.
    pub fn of_all() -> Self {
        Self {
            wanted: None,
            files_read: 0,
            values: Vec::new(),
            missing: Vec::new(),
            malformed_lines: 0,
        }
    }

    fn wants(&self, name: &str) -> bool {
        self.wanted.is_none_or(|wanted| wanted.contains(&name))
    }

    /// Reads the file at `path`. Its values replace those of the files that were read before.
    pub fn read(&mut self, source: &dyn Source, path: &str) -> Result<(), JobError> {
        self.read_file(source, path, 0)
    }

    /// Gives a parameter a new value, if it is wanted.
    pub fn set(&mut self, value: ConfigValue) {
        self.values.retain(|known| known.name != value.name);
        self.values.extend(self.wants(&value.name).then_some(value));
    }

    fn read_file(&mut self, source: &dyn Source, path: &str, depth: usize) -> Result<(), JobError> {
        let file = printable(&source.describe(path)).into_owned();
        let refused = |cause: String| JobError::Unsuitable {
            name: file.clone(),
            cause,
            advice: "Give -D the data directory itself.".into(),
        };
        self.files_read += 1;
        if depth > MAX_DEPTH || self.files_read > MAX_FILES {
            return Err(refused("is included in a loop, or among too many files".into()));
        }
        let text = source.read_up_to(path, MAX_FILE_LEN);
        let text = text.map_err(|cause| JobError::from_io(file.clone(), cause))?;
        let folder = Path::new(path).parent().unwrap_or(Path::new(""));
        for (line, number) in text.split(|&byte| byte == b'\n').zip(1_u32..) {
            let ConfigLine { name, value } = ConfigLine::parse(line);
            if self.wanted.is_none() && (name.is_empty() || value.is_none()) {
                self.malformed_lines +=
                    usize::from(!matches!(line.trim_ascii_start(), [] | [b'#', ..]));
                continue;
            }
            let value =
                || value.ok_or_else(|| refused(format!("has a syntax error in line {number}")));
            if matches!(&*name, "include" | "include_if_exists" | "include_dir") {
                let included = folder.join(&*String::from_utf8_lossy(&value()?));
                match self.include(source, &name, &included.to_string_lossy(), depth + 1) {
                    Err(_) if self.wanted.is_none() => self.malformed_lines += 1,
                    outcome => outcome?,
                }
            } else if self.wants(&name) {
                self.set(ConfigValue { name, value: value()?, file: file.clone() });
            }
        }
        Ok(())
    }

    fn include(
        &mut self,
        source: &dyn Source,
        directive: &str,
        path: &str,
        depth: usize,
    ) -> Result<(), JobError> {
        if source.stat(path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            self.missing.extend((directive != "include_if_exists").then(|| source.describe(path)));
            return Ok(());
        }
        if directive != "include_dir" {
            return self.read_file(source, path, depth);
        }
        let failed = |cause| JobError::from_io(printable(&source.describe(path)).into(), cause);
        let mut names = source.list(path).map_err(failed)?;
        names.retain(|name| name.ends_with(".conf") && !name.starts_with('.'));
        names.order();
        let files = names.iter().map(|name| format!("{}/{name}", path.trim_end_matches('/')));
        files
            .filter(|file| !source.stat(file).is_ok_and(|stat| stat.is_folder))
            .try_for_each(|file| self.read_file(source, &file, depth))
    }
}
