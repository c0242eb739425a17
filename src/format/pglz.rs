//! Decompression of pglz, PostgreSQL's own LZ format.

/// `None` if the input is malformed, or does not decompress to exactly `raw_len` bytes with no
/// input left over.
pub fn decompress(mut input: &[u8], raw_len: usize) -> Option<Vec<u8>> {
    let mut output = Vec::with_capacity(raw_len);
    // Each control byte describes eight steps, lowest bit first: a literal, or a match if set.
    while output.len() < raw_len {
        let control = *input.split_off_first()?;
        for step in 0..8 {
            match control >> step & 1 {
                _ if output.len() == raw_len => break,
                0 => output.push(*input.split_off_first()?),
                _ => copy_match(&mut input, &mut output, raw_len)?,
            }
        }
    }
    input.is_empty().then_some(output)
}

/// Reads one match from `input`, and appends the earlier output that it refers to.
fn copy_match(input: &mut &[u8], output: &mut Vec<u8>, raw_len: usize) -> Option<()> {
    let mut next = || input.split_off_first().map(|&byte| usize::from(byte));
    let (first, second) = (next()?, next()?);
    let distance = (first & 0xF0) << 4 | second;
    let len = match first & 0x0F {
        0x0F => 18 + next()?,
        short => 3 + short,
    };
    let start = output.len().checked_sub(distance).filter(|_| distance > 0)?;
    let end = Some(output.len() + len).filter(|&end| end <= raw_len)?;
    // A match may overlap its own output, which repeats the pattern.
    while output.len() < end {
        let run = (output.len() - start).min(end - output.len());
        output.extend_from_within(start..start + run);
    }
    Some(())
}
