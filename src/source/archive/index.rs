//! What the first pass over an archive produces, in the same form for a tar and a zip.

use std::{io, sync::Arc};

use super::members::{MemberData, MemberTree};
use crate::source::ReadAt;

/// The members of an archive, and the means to read their data.
pub struct ArchiveIndex {
    pub members: MemberTree,
    pub storage: Box<dyn MemberStorage>,
}

/// Reads the data of the members of a tar or a zip.
pub trait MemberStorage: Send + Sync {
    fn open(&self, content: MemberData) -> io::Result<Arc<dyn ReadAt>>;

    /// Whether the file is compressed and not spooled, and so is fast only from front to back.
    fn is_streamed(&self, content: MemberData) -> bool;

    /// Copies a streamed file to the spool. A file that does not fit stays streamed.
    fn spool(&self, content: MemberData);
}
