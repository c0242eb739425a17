//! Decompression of pglz, PostgreSQL's own LZ format.

/// Short runs are copied as this many bytes, which takes one instruction. The next run overwrites the excess.
const STRIDE: usize = 16;

/// The most bytes that one step reads, and writes: a stride of literals, and the longest match.
const MAX_STEP_INPUT: usize = 2 * STRIDE;
const MAX_STEP_OUTPUT: usize = 20 * STRIDE;

/// `None` if the input is malformed, or does not decompress to exactly `raw_len` bytes with no
/// input left over.
pub fn decompress(input: &[u8], raw_len: usize) -> Option<Vec<u8>> {
    let mut output = vec![0; raw_len + MAX_STEP_OUTPUT];
    // Each control byte describes eight items, lowest bit first: a literal, or a match if set. The bit above
    // them marks their end, so that `control` is 1 when the next control byte is due.
    let (mut read, mut written, mut control) = (0, 0, 1_u32);
    let mut padded = [0; MAX_STEP_INPUT];
    while written < raw_len {
        let rest = input.get(read..).filter(|rest| !rest.is_empty())?;
        let step = match rest.first_chunk() {
            Some(step) => step,
            None => {
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            }
        };
        let start = usize::from(control == 1);
        if control == 1 {
            control = u32::from(step[0]) | 0x100;
        }
        // One step takes all the literals up to the next match, and that match.
        let literals = (control.trailing_zeros() as usize).min(8).min(raw_len - written);
        output[written..][..STRIDE].copy_from_slice(&step[start..][..STRIDE]);
        (read, written, control) =
            (read + start + literals, written + literals, control >> literals);
        if control == 1 || written == raw_len {
            continue;
        }
        let byte = |nth| usize::from(step[start + literals + nth]);
        let (first, second, third) = (byte(0), byte(1), byte(2));
        let (distance, is_long) = ((first & 0xF0) << 4 | second, first & 0x0F == 0x0F);
        let len = 3 + (first & 0x0F) + if is_long { third } else { 0 };
        copy_match(
            &mut output,
            written.checked_sub(distance).filter(|_| distance > 0)?,
            written,
            len,
        );
        (read, written, control) = (read + 2 + usize::from(is_long), written + len, control >> 1);
    }
    output.truncate(raw_len);
    (read == input.len() && written == raw_len).then_some(output)
}

/// Repeats `len` bytes of earlier output. A match may overlap its own output, which repeats the pattern.
#[inline(always)]
fn copy_match(output: &mut [u8], from: usize, to: usize, len: usize) {
    if to - from >= len.min(STRIDE) {
        let mut done = 0;
        while done < len {
            let stride: [u8; STRIDE] =
                *output[from + done..].first_chunk().expect("the output has spare room");
            output[to + done..][..STRIDE].copy_from_slice(&stride);
            done += STRIDE;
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
