//! The types of the extension ltree: paths of labels, and the two kinds of pattern for them.

use crate::{
    base::finding::{Defect, defect},
    datum::{
        Printer, VARLENA_HEADER_LEN,
        text::{
            buffer::put,
            tree::{NodeParts, print_tree},
        },
    },
    format::{decode::Reader, page::MAXALIGN},
};

const LQL_NOT: u16 = 0x10;
const LQL_COUNT: u16 = 0x20;

/// The length of an `ITEM` of an `ltxtquery`, and its type if it is a word.
const QUERY_ITEM_LEN: usize = 12;
const VAL: u16 = 2;

/// A reader that starts after a header of `len` bytes, which is padded together with the varlena header.
fn after_header(bytes: &[u8], len: usize) -> Reader<'_> {
    let start = (VARLENA_HEADER_LEN + len).next_multiple_of(MAXALIGN) - VARLENA_HEADER_LEN;
    Reader::new(bytes.get(start..).unwrap_or_default())
}

/// Appends an `ltree`, such as `Top.Science`.
pub fn print_path(printer: Printer, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut after_header(bytes, 2);
    for nth in 0..Reader::new(bytes).field::<u16>("numlevel")? {
        r.align(MAXALIGN)?;
        let len: u16 = r.field("a label's length")?;
        out.extend((nth > 0).then_some(b'.'));
        out.extend(printer.verify_text(r.bytes("a label", len.into())?)?);
    }
    Ok(())
}

/// A word of a pattern, with the marks that say how it matches.
fn marked(printer: Printer, word: &[u8], flag: u8) -> Result<Vec<u8>, Defect> {
    let marks = [(4, b'%'), (2, b'@'), (1, b'*')].into_iter().filter(|(bit, _)| flag & bit != 0);
    Ok(printer.verify_text(word)?.iter().copied().chain(marks.map(|(_, mark)| mark)).collect())
}

/// Appends an `lquery`, such as `Top.*{1,2}.!a|b@`.
pub fn print_pattern(printer: Printer, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let levels = &mut after_header(bytes, 6);
    for nth in 0..Reader::new(bytes).field::<u16>("numlevel")? {
        levels.align(MAXALIGN)?;
        let totallen: u16 = levels.clone().field("totallen")?;
        let r = &mut Reader::new(levels.bytes("a level", totallen.into())?);
        r.field::<u16>("totallen")?;
        let (flag, numvar) = (r.field::<u16>("flag")?, r.field::<u16>("numvar")?);
        let (low, high) = (r.field::<u16>("low")?, r.field::<u16>("high")?);
        out.extend((nth > 0).then_some(b'.'));
        out.extend((numvar == 0).then_some(b'*').or((flag & LQL_NOT != 0).then_some(b'!')));
        for nth in 0..numvar {
            r.align(MAXALIGN)?;
            r.field::<u32>("val")?;
            let (len, flag) = (r.field::<u16>("len")?, r.field("flag")?);
            out.extend((nth > 0).then_some(b'|'));
            out.extend(marked(printer, r.bytes("a label", len.into())?, flag)?);
            // The header counts as eight bytes, although the label starts after seven.
            r.field::<u8>("padding")?;
        }
        let bound =
            |count: u16, open| if count == open { String::new() } else { count.to_string() };
        match (low, high) {
            _ if numvar > 0 && flag & LQL_COUNT == 0 => {}
            (0, u16::MAX) if numvar == 0 => {}
            _ if low == high => put!(out, "{{{low}}}"),
            _ => put!(out, "{{{},{}}}", bound(low, 0), bound(high, u16::MAX)),
        }
    }
    Ok(())
}

/// Where an item of an `ltxtquery` stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WordPlace {
    Top,
    Operand,
    Negated,
}

/// Appends an `ltxtquery`, such as `a & !( b | c* )`.
pub fn print_query(printer: Printer, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let size = r.field::<u32>("size")? as usize;
    let (items, words) = (r.bytes("items", size * QUERY_ITEM_LEN)?, r.remaining());
    let expand = |(nth, place): (usize, WordPlace), parts: &mut NodeParts<_>| {
        let r = &mut Reader::new(items);
        r.bytes("the items before", nth * QUERY_ITEM_LEN)?;
        let (kind, left, val) =
            (r.field::<u16>("type")?, r.field::<u16>("left")?, r.field::<u32>("val")?);
        let (flag, len) = (r.field("flag")?, r.field::<u8>("length")?);
        let operator = char::from_u32(val).unwrap_or_default();
        let wraps = kind != VAL
            && (place == WordPlace::Negated || place == WordPlace::Operand && operator == '|');
        parts.text_if(wraps, "( ");
        match (kind, operator) {
            (VAL, _) => {
                let word = &mut Reader::new(words);
                word.bytes("the words before", r.field::<u16>("distance")?.into())?;
                parts.text(marked(printer, word.bytes("a word", len.into())?, flag)?)
            }
            (_, '!') => parts.text("!").node((nth + 1, WordPlace::Negated)),
            (_, '&' | '|') => parts
                .node((nth + usize::from(left), WordPlace::Operand))
                .text(format!(" {operator} "))
                .node((nth + 1, WordPlace::Operand)),
            _ => return Err(defect!(ValueInvalid, "an ltxtquery has the unknown operator {val}")),
        };
        parts.text_if(wraps, " )");
        Ok(())
    };
    print_tree((0, WordPlace::Top), bytes.len(), out, expand)
}
