//! The one-dimensional arrays without nulls that catalogs use.

use super::Varlena;
use crate::{
    decode::Reader,
    finding::{Defect, defect},
    types::Oid,
};

/// Reads up to the first element, and gives their number.
fn read_header(r: &mut Reader) -> Result<usize, Defect> {
    let ndim: u32 = r.field("ndim")?;
    let dataoffset: u32 = r.field("dataoffset")?;
    r.field::<Oid>("elemtype")?;
    match (ndim, dataoffset) {
        (0, _) => Ok(0),
        (1, 0) => {
            let count: u32 = r.field("dim")?;
            r.field::<i32>("lbound")?;
            Ok(count as usize)
        }
        _ => Err(defect!(
            ValueInvalid,
            "the array has {ndim} dimensions or has nulls, where a plain list belongs"
        )),
    }
}

/// The elements of a `text[]`.
pub fn texts(array: &[u8]) -> Result<Vec<Vec<u8>>, Defect> {
    let r = &mut Reader::new(array);
    (0..read_header(r)?)
        .map(|_| {
            r.align(4)?;
            Ok(Varlena::read(r, "element", 4)?.inline()?.into_owned())
        })
        .collect()
}
