//! The geometric types, which are all made of `float8`.

use super::float;
use crate::{
    base::finding::{Defect, defect},
    format::decode::Reader,
};

const POINT_LEN: usize = 16;

/// Appends `pattern`, with each `_` replaced by the next `float8` in `bytes`.
pub fn print_pattern(pattern: &str, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    for byte in pattern.bytes() {
        match byte {
            b'_' => float::print(r.field::<f64>("a coordinate")?, out),
            _ => out.push(byte),
        }
    }
    Ok(())
}

/// Appends a `path`: in square brackets if it is open, and in parentheses if it is closed.
pub fn print_path(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let (npts, closed): (u32, u32) = (r.field("npts")?, r.field("closed")?);
    r.bytes("padding", 4)?;
    print_points(npts, if closed == 0 { b"[]" } else { b"()" }, r.remaining(), out)
}

/// Appends the points of a `polygon`. Its bounding box is stored but not printed.
pub fn print_polygon(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let npts = r.field("npts")?;
    r.bytes("boundbox", 2 * POINT_LEN)?;
    print_points(npts, b"()", r.remaining(), out)
}

fn print_points(
    npts: u32,
    &[open, close]: &[u8; 2],
    bytes: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), Defect> {
    if bytes.len() != npts as usize * POINT_LEN {
        return Err(defect!(
            ValueInvalid,
            "the value says that it has {npts} points, but it has {} bytes for them",
            bytes.len()
        ));
    }
    out.push(open);
    for (nth, point) in bytes.chunks(POINT_LEN).enumerate() {
        print_pattern(&",(_,_)"[usize::from(nth == 0)..], point, out)?;
    }
    out.push(close);
    Ok(())
}
