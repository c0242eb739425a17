//! What the first pass over an archive produces, in the same form for a tar and a zip.

use std::sync::Arc;

use super::members::{Content, Members};
use crate::source::ReadAt;

pub struct Index {
    pub members: Members,
    pub storage: Box<dyn MemberStorage>,
}

/// How a tar or a zip gives the bytes of the files that it listed.
pub trait MemberStorage: Send + Sync {
    fn open(&self, content: Content) -> Arc<dyn ReadAt>;

    /// Whether the file can be read only from front to back.
    fn is_streamed(&self, content: Content) -> bool;

    /// Copies a streamed file to the spool. A file that does not fit stays streamed.
    fn spool(&self, content: Content);
}
