//! SP-GiST indexes. Their entries are not decoded.

use super::undecoded::UndecodedIndex;
use crate::format::index::other::Method;

/// The SP-GiST access method.
pub const SPGIST: UndecodedIndex =
    UndecodedIndex { method: Method::SpGist, default_fillfactor: Some(80) };
