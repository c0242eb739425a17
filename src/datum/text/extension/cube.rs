//! `cube`: a point, or two opposite corners, with any number of dimensions.

use crate::{base::finding::Defect, datum::text::float, format::decode::Reader};

const POINT_BIT: u32 = 0x8000_0000;

/// Appends a cube, such as `(1, 2),(3, 4)`. Equal corners are printed as one point.
pub fn print(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let header: u32 = r.field("header")?;
    let mut corner = || r.array::<f64>("x", (header & !POINT_BIT) as usize);
    let first = corner()?;
    let second = (header & POINT_BIT == 0).then(corner).transpose()?;
    let second = second.filter(|second| second.clone().ne(first.clone()));
    for (nth, corner) in [first].into_iter().chain(second).enumerate() {
        out.extend(if nth == 0 { &b"("[..] } else { b",(" });
        float::print_list(corner, b", ", out);
        out.push(b')');
    }
    Ok(())
}
