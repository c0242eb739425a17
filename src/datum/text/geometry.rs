//! The geometric types, which are all made of `float8`.

use super::float;
use crate::{
    base::finding::{Defect, defect},
    format::decode::Reader,
};

const POINT_LEN: usize = 16;

/// Puts the next number for each `_` of `pattern`.
pub fn fill(pattern: &str, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    for byte in pattern.bytes() {
        match byte {
            b'_' => float::print(r.field::<f64>("a coordinate")?, out),
            _ => out.push(byte),
        }
    }
    Ok(())
}

pub fn path(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let (npts, closed): (u32, u32) = (r.field("npts")?, r.field("closed")?);
    r.bytes("padding", 4)?;
    points(npts, if closed == 0 { b"[]" } else { b"()" }, r.remaining(), out)
}

pub fn polygon(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let npts = r.field("npts")?;
    r.bytes("boundbox", 2 * POINT_LEN)?;
    points(npts, b"()", r.remaining(), out)
}

fn points(
    npts: u32,
    &[open, close]: &[u8; 2],
    bytes: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), Defect> {
    if bytes.len() != npts as usize * POINT_LEN {
        return Err(defect!(ValueInvalid, "{npts} points are claimed in {} bytes", bytes.len()));
    }
    out.push(open);
    for (nth, point) in bytes.chunks(POINT_LEN).enumerate() {
        fill(&",(_,_)"[usize::from(nth == 0)..], point, out)?;
    }
    out.push(close);
    Ok(())
}
