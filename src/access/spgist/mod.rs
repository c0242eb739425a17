//! SP-GiST indexes. Their entries are not decoded.

use super::undecoded::UndecodedIndex;
use crate::format::index::other::OtherIndexMethod;

/// The SP-GiST access method.
pub const SPGIST: UndecodedIndex =
    UndecodedIndex { method: OtherIndexMethod::SpGist, default_fillfactor: Some(80) };
