//! BRIN indexes. Their entries are not decoded.

use super::undecoded::UndecodedIndex;
use crate::format::index::other::OtherIndexMethod;

/// The BRIN access method.
pub const BRIN: UndecodedIndex =
    UndecodedIndex { method: OtherIndexMethod::Brin, default_fillfactor: None };
