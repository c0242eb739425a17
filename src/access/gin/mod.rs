//! GIN indexes. Their entries are not decoded.

use super::undecoded::UndecodedIndex;
use crate::format::index::other::Method;

/// The GIN access method.
pub const GIN: UndecodedIndex = UndecodedIndex { method: Method::Gin, default_fillfactor: None };
