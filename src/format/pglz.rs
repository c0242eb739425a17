//! Decompression of pglz, PostgreSQL's own LZ format.

/// Short runs are copied as this many bytes, which takes one instruction. The next run overwrites the excess.
const STRIDE: usize = 16;

/// A control byte and its eight items make a group. These are the most bytes that the code reads and writes for one.
const MAX_GROUP_INPUT: usize = 64;
const MAX_GROUP_OUTPUT: usize = 8 * 273 + STRIDE;

/// `None` if the input is malformed, or does not decompress to exactly `raw_len` bytes with no
/// input left over.
pub fn decompress(mut input: &[u8], raw_len: usize) -> Option<Vec<u8>> {
    let (mut output, mut written) = (vec![0; raw_len + MAX_GROUP_OUTPUT], 0);
    // Only the last groups can have fewer than eight items.
    while let Some(group) = input.first_chunk().filter(|_| written < raw_len) {
        input = &input[expand_group::<false>(group, &mut output, &mut written, raw_len)?..];
    }
    while written < raw_len {
        let mut padded = [0; MAX_GROUP_INPUT];
        padded[..input.len()].copy_from_slice(input);
        input = input.get(expand_group::<true>(&padded, &mut output, &mut written, raw_len)?..)?;
    }
    output.truncate(raw_len);
    (input.is_empty() && written == raw_len).then_some(output)
}

/// Writes the bytes of one group, and returns the group's length. If it `MAY_END` early, it stops at `raw_len`.
#[inline(always)]
fn expand_group<const MAY_END: bool>(
    group: &[u8; MAX_GROUP_INPUT],
    output: &mut [u8],
    written: &mut usize,
    raw_len: usize,
) -> Option<usize> {
    // The control byte describes the items, lowest bit first: a literal, or a match if set. The bit above them
    // marks their end.
    let (mut control, mut read) = (u32::from(group[0]) | 0x100, 1);
    loop {
        // One step takes all the literals up to the next match, and that match.
        let room = if MAY_END { raw_len.saturating_sub(*written) } else { usize::MAX };
        let literals = (control.trailing_zeros() as usize).min(room);
        output[*written..][..STRIDE].copy_from_slice(&group[read % 32..][..STRIDE]);
        (read, *written, control) = (read + literals, *written + literals, control >> literals);
        if control == 1 || literals == room {
            return Some(read);
        }
        let byte = |nth| usize::from(group[read % 32 + nth]);
        let (distance, is_long) = ((byte(0) & 0xF0) << 4 | byte(1), byte(0) & 0x0F == 0x0F);
        let len = 3 + (byte(0) & 0x0F) + if is_long { byte(2) } else { 0 };
        copy_match(output, written.checked_sub(distance).filter(|_| distance > 0)?, *written, len);
        (read, *written, control) = (read + 2 + usize::from(is_long), *written + len, control >> 1);
    }
}

/// Repeats `len` bytes of earlier output. A match may overlap its own output, which repeats the pattern.
#[inline(always)]
fn copy_match(output: &mut [u8], from: usize, to: usize, len: usize) {
    if to - from >= len.min(STRIDE) {
        let mut copy_stride = |done: usize| {
            let stride: [u8; STRIDE] =
                *output[from + done..].first_chunk().expect("the output has spare room");
            output[to + done..][..STRIDE].copy_from_slice(&stride);
        };
        copy_stride(0);
        if len > STRIDE {
            (STRIDE..len).step_by(STRIDE).for_each(copy_stride);
        }
    } else {
        let mut done = 0;
        while done < len {
            let run = (to + done - from).min(len - done);
            output.copy_within(from..from + run, to + done);
            done += run;
        }
    }
}
