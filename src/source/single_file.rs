//! One open file as a source, so that it can be mounted.

use std::{io, sync::Arc};

use super::{ReadAt, Source, Stat};

/// Its only path is the empty one.
pub struct SingleFile {
    file: Arc<dyn ReadAt>,
    stat: Stat,
    description: String,
}

impl SingleFile {
    /// Opens `path` in `holder`, which it does not keep.
    pub fn of(holder: &dyn Source, path: &str) -> io::Result<Self> {
        Ok(Self {
            stat: holder.stat(path)?,
            file: holder.open(path)?,
            description: holder.describe(path),
        })
    }
}

impl Source for SingleFile {
    fn list(&self, _: &str) -> io::Result<Vec<String>> {
        Err(io::ErrorKind::NotADirectory.into())
    }

    fn stat(&self, _: &str) -> io::Result<Stat> {
        Ok(self.stat)
    }

    fn open(&self, _: &str) -> io::Result<Arc<dyn ReadAt>> {
        Ok(self.file.clone())
    }

    fn link_target(&self, _: &str) -> Option<String> {
        None
    }

    fn describe(&self, _: &str) -> String {
        self.description.clone()
    }
}
