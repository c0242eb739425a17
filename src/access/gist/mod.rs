//! GiST indexes. Their entries are not decoded.

use super::undecoded::UndecodedIndex;
use crate::format::index::other::OtherIndexMethod;

/// The GiST access method.
pub const GIST: UndecodedIndex =
    UndecodedIndex { method: OtherIndexMethod::Gist, default_fillfactor: Some(90) };
