//! GiST indexes. Their entries are not decoded.

use super::undecoded::UndecodedIndex;
use crate::format::index::other::Method;

/// The GiST access method.
pub const GIST: UndecodedIndex =
    UndecodedIndex { method: Method::Gist, default_fillfactor: Some(90) };
