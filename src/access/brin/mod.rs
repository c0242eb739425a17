//! BRIN indexes. Their entries are not decoded.

use super::undecoded::UndecodedIndex;
use crate::format::index::other::Method;

/// The BRIN access method.
pub const BRIN: UndecodedIndex = UndecodedIndex { method: Method::Brin, default_fillfactor: None };
