//! Prints the types of well-known extensions.

mod cube;
mod hstore;
mod isn;
mod ltree;
mod postgis;
mod seg;
mod vector;

use super::Printer;
use crate::{base::finding::Defect, datum::ExtensionCodec};

/// Appends the text of a value of one of these types.
pub(super) fn print(
    printer: Printer,
    codec: ExtensionCodec,
    bytes: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), Defect> {
    match codec {
        ExtensionCodec::Hstore => hstore::print(printer, bytes, out),
        ExtensionCodec::Ltree => ltree::print_path(printer, bytes, out),
        ExtensionCodec::Lquery => ltree::print_pattern(printer, bytes, out),
        ExtensionCodec::Ltxtquery => ltree::print_query(printer, bytes, out),
        ExtensionCodec::Cube => cube::print(bytes, out),
        ExtensionCodec::Seg => seg::print(bytes, out),
        ExtensionCodec::Ean13 => isn::print(bytes, false, out),
        ExtensionCodec::ShortIsn => isn::print(bytes, true, out),
        ExtensionCodec::Vector => vector::print_dense(bytes, out),
        ExtensionCodec::Halfvec => vector::print_halves(bytes, out),
        ExtensionCodec::Sparsevec => vector::print_sparse(bytes, out),
        ExtensionCodec::Postgis => postgis::print(bytes, out),
    }
}
