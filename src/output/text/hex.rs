//! Bytes in hex, each range beside the name of its field.

use std::io::{self, Write};

use super::{TextOutput, paragraph, style};
use crate::{
    access::{btree::inspect::SpacedHex, view::FieldView},
    base::types::printable,
};

const ROW_BYTES: usize = 16;

/// The width of a full row of bytes, and of one of up to eight.
const WIDE: usize = ROW_BYTES * 3 - 1;
const NARROW: usize = 8 * 3 - 1;

pub fn write(out: &mut dyn TextOutput, fields: &[FieldView]) -> io::Result<()> {
    let mut group = "";
    for FieldView { field, bytes } in fields {
        // A line pointer is one field, so its group serves as its name.
        let is_single = field.name == "ItemIdData";
        if std::mem::replace(&mut group, &field.group) != field.group && !is_single {
            writeln!(
                out,
                "{}",
                if group.is_empty() {
                    String::new()
                } else {
                    format!("  {}", style::strong(group))
                }
            )?;
        }
        let name = if is_single { group } else { field.name };
        match &field.value {
            Some(value) => {
                let lead = format!("{}  {:NARROW$}  {name} = ", offset(field.offset), hex(bytes.0));
                paragraph(out, &lead, &printable(value))?;
            }
            None => range(out, field.offset, bytes.0, name)?,
        }
    }
    Ok(())
}

fn range(out: &mut dyn TextOutput, start: usize, bytes: &[u8], name: &str) -> io::Result<()> {
    if bytes.len() <= 8 {
        return writeln!(out, "{}  {:NARROW$}  {name}", offset(start), hex(bytes));
    }
    let rows: Vec<_> = bytes.chunks(ROW_BYTES).collect();
    let mut position = start;
    for run in rows.chunk_by(PartialEq::eq) {
        let text: String = run[0]
            .iter()
            .map(
                |&byte| {
                    if byte.is_ascii_graphic() || byte == b' ' { char::from(byte) } else { '.' }
                },
            )
            .collect();
        let label = if position == start {
            format!("  {name}, {} bytes", bytes.len())
        } else {
            String::new()
        };
        writeln!(
            out,
            "{}  {:WIDE$}  {}{label}",
            offset(position),
            hex(run[0]),
            style::faint(format_args!("|{text}|"))
        )?;
        position += run.len() * ROW_BYTES;
        if run.len() > 1 {
            writeln!(out, "{}", style::faint(format_args!("     *  the same up to {position}")))?;
        }
    }
    Ok(())
}

fn offset(position: usize) -> String {
    style::faint(format_args!("{position:>6}"))
}

fn hex(bytes: &[u8]) -> String {
    SpacedHex(bytes).to_string()
}
