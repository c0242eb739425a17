//! The types of full-text search: `tsvector`, `tsquery` and the key of a GiST index on them.

use super::{
    Printer,
    buffer::{check_len, put},
    number::print_integer,
    tree::{NodeParts, print_tree},
};
use crate::{
    base::finding::{Defect, defect},
    format::decode::Reader,
};

/// The length of a `QueryItem`.
const QUERY_ITEM_LEN: usize = 12;
const QI_VAL: u8 = 1;
const QI_OPR: u8 = 2;

/// How tightly each operator binds.
const OR: u8 = 1;
const AND: u8 = 2;
const PHRASE: u8 = 3;
const NOT: u8 = 4;

/// The number of an item, and how tightly it must bind to need no parentheses.
type QueryNode = (usize, u8);

impl Printer {
    /// Appends each lexeme in quotes, followed by its positions and their weights.
    pub(super) fn print_tsvector(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        let r = &mut Reader::new(bytes);
        let size: u32 = r.field("size")?;
        let entries = r.array::<u32>("entries", size as usize)?;
        let strings = r.remaining();
        for (nth, entry) in entries.enumerate() {
            let (has_positions, len, start) =
                (entry & 1 == 1, (entry >> 1 & 0x7FF) as usize, (entry >> 12) as usize);
            let word = &mut Reader::new(strings);
            word.bytes("the lexemes before", start)?;
            out.extend((nth > 0).then_some(b' '));
            self.print_lexeme(word.bytes("a lexeme", len)?, out)?;
            let npos = word.aligned_if::<u16>(has_positions, "npos")?.unwrap_or(0);
            for (nth, position) in word.array::<u16>("positions", npos.into())?.enumerate() {
                out.push(if nth == 0 { b':' } else { b',' });
                print_integer(position & 0x3FFF, out);
                out.extend([None, Some(b'C'), Some(b'B'), Some(b'A')][usize::from(position >> 14)]);
            }
            check_len(out)?;
        }
        Ok(())
    }

    fn print_lexeme(self, lexeme: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        out.push(b'\'');
        for &byte in self.verify_text(lexeme)? {
            out.extend(matches!(byte, b'\'' | b'\\').then_some(byte).into_iter().chain([byte]));
        }
        out.push(b'\'');
        Ok(())
    }

    /// Appends the text of `tsqueryout`.
    pub(super) fn print_tsquery(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        let r = &mut Reader::new(bytes);
        let size = r.field::<u32>("size")? as usize;
        let (items, lexemes) = (r.bytes("items", size * QUERY_ITEM_LEN)?, r.remaining());
        let expand = |node, parts: &mut _| self.expand_query_item(items, lexemes, node, parts);
        if size == 0 { Ok(()) } else { print_tree((0, OR), bytes.len(), out, expand) }
    }

    fn expand_query_item(
        self,
        items: &[u8],
        lexemes: &[u8],
        (nth, needed): QueryNode,
        parts: &mut NodeParts<QueryNode>,
    ) -> Result<(), Defect> {
        let r = &mut Reader::new(items);
        r.bytes("the items before", nth * QUERY_ITEM_LEN)?;
        let (binding, symbol) = match (r.field("an item's type")?, r.field::<u8>("oper")?) {
            (QI_VAL, weights) => {
                let is_prefix = r.field::<u8>("prefix")? != 0;
                r.aligned::<u32>("valcrc")?;
                let (place, word) =
                    (r.field::<u32>("distance")? as usize, &mut Reader::new(lexemes));
                word.bytes("the lexemes before", place >> 12)?;
                let mut text = Vec::new();
                self.print_lexeme(word.bytes("a lexeme", place & 0xFFF)?, &mut text)?;
                parts.text(text).text_if(is_prefix || weights != 0, ":").text_if(is_prefix, "*");
                for (bit, letter) in [(8, "A"), (4, "B"), (2, "C"), (1, "D")] {
                    parts.text_if(weights & bit != 0, letter);
                }
                return Ok(());
            }
            (QI_OPR, 1) => {
                parts.text("!").node((nth + 1, NOT));
                return Ok(());
            }
            (QI_OPR, 2) => (AND, " & ".into()),
            (QI_OPR, 3) => (OR, " | ".into()),
            (QI_OPR, 4) => match r.field::<i16>("distance")? {
                1 => (PHRASE, " <-> ".into()),
                distance => (PHRASE, format!(" <{distance}> ")),
            },
            (kind, _) => {
                return Err(defect!(ValueInvalid, "a tsquery item of type {kind} is invalid"));
            }
        };
        let (left, wraps) = (r.aligned::<u32>("left")? as usize, binding < needed);
        // Only a phrase changes its meaning if it is grouped from the right.
        let right = (nth + 1, binding + u8::from(binding == PHRASE));
        parts.text_if(wraps, "( ").node((nth + left, binding)).text(symbol).node(right);
        parts.text_if(wraps, " )");
        Ok(())
    }
}

/// Appends the text of `gtsvectorout`: how many words or bits a GiST key has.
pub fn print_signature(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
    let r = &mut Reader::new(bytes);
    let (flag, data) = (r.field::<u32>("flag")?, r.remaining());
    let set: usize = data.iter().map(|byte| byte.count_ones() as usize).sum();
    match flag {
        1 => put!(out, "{} unique words", data.len() / 4),
        2 => put!(out, "{set} true bits, {} false bits", 8 * data.len() - set),
        6 => out.extend(b"all true bits"),
        _ => return Err(defect!(ValueInvalid, "a gtsvector has the invalid flag {flag}")),
    }
    Ok(())
}
