//! `seg`: an interval of two floats. Each has a number of significant digits and may have a mark.

use crate::{
    base::finding::Defect,
    datum::text::{buffer::put, float},
    format::decode::Reader,
};

/// `FLT_DIG`.
const MAX_DIGITS: usize = 6;

/// The mark of an end that is open.
const OPEN: u8 = b'-';

/// Appends a segment, such as `<1.50 .. 2e3`.
pub fn print(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let (lower, upper) = (r.field::<f32>("lower")?, r.field::<f32>("upper")?);
    let (l_sigd, u_sigd) = (r.field("l_sigd")?, r.field("u_sigd")?);
    let (l_ext, u_ext) = (r.field("l_ext")?, r.field("u_ext")?);
    if lower == upper && l_ext == u_ext {
        print_end(lower, l_sigd, l_ext, out);
        return Ok(());
    }
    if l_ext != OPEN {
        print_end(lower, l_sigd, l_ext, out);
        out.push(b' ');
    }
    out.extend(b"..");
    if u_ext != OPEN {
        out.push(b' ');
        print_end(upper, u_sigd, u_ext, out);
    }
    Ok(())
}

/// Prints exactly the significant digits. A number gets an exponent if it is far from 1, or if no
/// digit would follow its decimal point.
fn print_end(value: f32, sigd: u8, mark: u8, out: &mut Vec<u8>) {
    out.extend(b"<>~".contains(&mark).then_some(mark));
    let count = Some(usize::from(sigd)).filter(|count| (1..MAX_DIGITS).contains(count));
    let decimals = count.unwrap_or(MAX_DIGITS) - 1;
    let scientific = format!("{:.decimals$e}", f64::from(value));
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return float::print(value, out);
    };
    let exponent: i32 = exponent.parse().expect("Rust has printed it");
    match decimals as i32 - exponent {
        _ if exponent.abs() > 4 => put!(out, "{mantissa}e{exponent:+03}"),
        ..=0 if exponent > 0 => put!(out, "{scientific}"),
        places => {
            let rounded: f64 = scientific.parse().expect("Rust has printed it");
            put!(out, "{rounded:.*}", places as usize)
        }
    }
}
