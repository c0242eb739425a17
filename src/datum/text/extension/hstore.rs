//! `hstore`: a count, the end of each key and of each value, and then their texts.

use crate::{
    base::finding::{Defect, defect},
    datum::Printer,
    format::decode::Reader,
};

const HS_FLAG_NEWVERSION: u32 = 0x8000_0000;
const COUNT_MASK: u32 = 0x0FFF_FFFF;
const HENTRY_ISNULL: u32 = 0x4000_0000;
const HENTRY_POSMASK: u32 = 0x3FFF_FFFF;

/// Appends the pairs, such as `"a"=>"1", "b"=>NULL`.
pub fn print(printer: Printer, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let size: u32 = r.field("size_")?;
    if size != 0 && size & HS_FLAG_NEWVERSION == 0 {
        return Err(defect!(
            ValueInvalid,
            "an hstore is damaged, or has the format of PostgreSQL 8.4"
        ));
    }
    let (entries, mut start) = (r.array::<u32>("entries", 2 * (size & COUNT_MASK) as usize)?, 0);
    for (nth, entry) in entries.enumerate() {
        let end = (entry & HENTRY_POSMASK) as usize;
        let text = r.remaining().get(start..end);
        let text =
            text.ok_or_else(|| defect!(ValueInvalid, "an hstore entry points outside its value"))?;
        start = end;
        if nth > 0 {
            out.extend(if nth % 2 == 0 { b", " } else { b"=>" });
        }
        if nth % 2 == 1 && entry & HENTRY_ISNULL != 0 {
            out.extend(b"NULL");
            continue;
        }
        out.push(b'"');
        for &byte in printer.verify_text(text)? {
            out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            out.push(byte);
        }
        out.push(b'"');
    }
    Ok(())
}
