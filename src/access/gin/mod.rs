//! GIN indexes. Their entries are not decoded.

use super::undecoded::UndecodedIndex;
use crate::format::index::other::OtherIndexMethod;

/// The GIN access method.
pub const GIN: UndecodedIndex =
    UndecodedIndex { method: OtherIndexMethod::Gin, default_fillfactor: None };
