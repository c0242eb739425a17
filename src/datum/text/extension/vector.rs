//! The types of pgvector: `vector`, `halfvec` and `sparsevec`.

use crate::{
    base::finding::Defect,
    datum::text::{buffer::put, float, number::print_integer},
    format::decode::Reader,
};

fn read_dimensions(r: &mut Reader) -> Result<usize, Defect> {
    let dim: u16 = r.field("dim")?;
    r.field::<u16>("unused").map(|_| dim.into())
}

fn print_bracketed(values: impl Iterator<Item = f32>, out: &mut Vec<u8>) {
    out.push(b'[');
    float::print_list(values, b",", out);
    out.push(b']');
}

/// Appends a `vector`, such as `[1,2.5]`.
pub fn print_dense(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let dim = read_dimensions(r)?;
    r.array("x", dim).map(|values| print_bracketed(values, out))
}

/// Appends a `halfvec`. Its floats of 16 bits are printed as the equal floats of 32 bits.
pub fn print_halves(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let dim = read_dimensions(r)?;
    // The exponent's bias is 127 in place of 15. A halfvec holds no infinity and no NaN.
    let widen = |half: u16| {
        let (sign, rest) = (u32::from(half & 0x8000), u32::from(half & 0x7FFF));
        f32::from_bits(sign << 16 | rest << 13) * 2_f32.powi(127 - 15)
    };
    r.array("x", dim).map(|halves| print_bracketed(halves.map(widen), out))
}

/// Appends a `sparsevec`, such as `{1:0.5,3:2}/5`.
pub fn print_sparse(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let (dim, nnz) = (r.field::<i32>("dim")?, r.field::<u32>("nnz")? as usize);
    r.field::<u32>("unused")?;
    out.push(b'{');
    let entries = r.array::<i32>("indices", nnz)?.zip(r.array::<f32>("values", nnz)?);
    for (nth, (index, value)) in entries.enumerate() {
        out.extend((nth > 0).then_some(b','));
        print_integer(i64::from(index) + 1, out);
        out.push(b':');
        float::print(value, out);
    }
    put!(out, "}}/{dim}");
    Ok(())
}
