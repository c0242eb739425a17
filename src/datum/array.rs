//! The layout of an array value (`ArrayType`).

use std::borrow::Cow;

use super::{Columns, TypeStorage};
use crate::{
    base::{
        finding::{Defect, defect},
        types::Oid,
    },
    format::{decode::Reader, page::maxalign},
};

/// `MAXDIM`.
const MAX_DIMENSIONS: usize = 6;

/// Offsets in an array include its varlena header, but the bytes given to `read` do not.
const HEADER_LEN: usize = super::VARLENA_HEADER_LEN;

/// An array whose header has been read, and whose elements can be read in order.
pub struct Array<'a> {
    /// The length and the lower bound of each dimension.
    pub dimensions: Vec<(u32, i32)>,
    pub elemtype: Oid,
    pub elements: Columns<'a>,
}

impl<'a> Array<'a> {
    /// Reads an array that is already decompressed. `bytes` starts after the varlena header.
    pub fn read(bytes: &'a [u8]) -> Result<Self, Defect> {
        let r = &mut Reader::new(bytes);
        let (ndim, dataoffset) =
            (r.field::<u32>("ndim")? as usize, r.field::<u32>("dataoffset")? as usize);
        let elemtype = r.field("elemtype")?;
        if ndim > MAX_DIMENSIONS {
            return Err(defect!(
                ValueInvalid,
                "an array has {ndim} dimensions, but the maximum is {MAX_DIMENSIONS}"
            ));
        }
        let dimensions: Vec<(u32, i32)> =
            r.array("dims", ndim)?.zip(r.array("lbounds", ndim)?).collect();
        let count = dimensions
            .iter()
            .fold(usize::from(ndim > 0), |count, &(len, _)| count.saturating_mul(len as usize));
        let t_bits =
            (dataoffset > 0).then(|| r.bytes("the null bitmap", count.div_ceil(8))).transpose()?;
        let start = maxalign(HEADER_LEN + r.position());
        let data =
            bytes.get(start - HEADER_LEN..).filter(|_| dataoffset == 0 || dataoffset == start);
        let data = data
            .ok_or_else(|| defect!(ValueInvalid, "an array's elements must start at byte {start}, but its dataoffset or its length does not allow that"))?;
        Ok(Self { dimensions, elemtype, elements: Columns::of_values(data, t_bits, count) })
    }

    /// The bytes of each element that is not NULL, decompressed and without a varlena header.
    pub fn values(mut self, storage: TypeStorage) -> Result<Vec<Cow<'a, [u8]>>, Defect> {
        let count = self.elements.natts();
        let next = |_| self.elements.value(storage).transpose().map(|value| value?.inline());
        (0..count).filter_map(next).collect()
    }
}
