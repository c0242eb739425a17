//! Prints `jsonpath`. Each item has a type, the offset of the next step of the path, and the offsets of
//! its operands.

use super::{
    Printer, number,
    tree::{NodeParts, print_tree},
};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, defect},
    },
    datum::Varlena,
    format::decode::Reader,
};

const VERSION: u32 = 1;
const IS_LAX: u32 = 0x8000_0000;

/// The number of `jpiDatetime`. The items after it had lower numbers before it was added.
const DATETIME: u8 = 37;

/// How tightly an item binds that is not an operator.
const TIGHTEST: u8 = 6;

/// How an item is stored and printed.
#[derive(Clone, Copy)]
enum PathItem {
    Word(&'static str),
    /// A JSON string after this prefix.
    String(&'static str),
    Key,
    AnyKey,
    Numeric,
    Bool,
    /// An operator with two operands, and how tightly it binds.
    Infix(&'static str, u8),
    Sign(&'static str),
    /// One operand between two texts.
    Around(&'static str, &'static str),
    /// A method, with the number of arguments that it may have.
    Method(&'static str, usize),
    Subscripts,
    Levels,
    LikeRegex,
    Unused,
}

/// In the order of `JsonPathItemType`.
#[rustfmt::skip]
const ITEMS: &[PathItem] = {
    use PathItem::*;
    &[
        Word("null"), String(""), Numeric, Bool, Infix("&&", 1), Infix("||", 0),
        Around("!(", ")"), Around("(", ") is unknown"),
        Infix("==", 2), Infix("!=", 2), Infix("<", 2), Infix(">", 2), Infix("<=", 2), Infix(">=", 2),
        Infix("+", 3), Infix("-", 3), Infix("*", 4), Infix("/", 4), Infix("%", 4), Sign("+"), Sign("-"),
        Word("[*]"), AnyKey, Subscripts, Levels, Key, Word("@"), Word("$"), String("$"),
        Around("?(", ")"), Around("exists (", ")"),
        Method("type", 0), Method("size", 0), Method("abs", 0), Method("floor", 0),
        Method("ceiling", 0), Method("double", 0), Method("datetime", 1), Method("keyvalue", 0),
        Unused, Word("last"), Infix("starts with", 2), LikeRegex,
        Method("bigint", 0), Method("boolean", 0), Method("date", 0), Method("decimal", 2),
        Method("integer", 0), Method("number", 0), Method("string", 0), Method("time", 1),
        Method("time_tz", 1), Method("timestamp", 1), Method("timestamp_tz", 1),
        Method("replace", 2), Method("lower", 0), Method("upper", 0), Method("ltrim", 1),
        Method("rtrim", 1), Method("btrim", 1), Method("initcap", 0), Method("split_part", 2),
    ]
};

/// Where an item stands in the path.
#[derive(Clone, Copy)]
enum PathPlace {
    /// It follows another step.
    Step,
    /// It needs parentheses unless it binds more tightly than this.
    Operand(u8),
    /// The text around it delimits it.
    Enclosed,
}

/// An item's offset in the value, and its place.
type PathNode = (usize, PathPlace);

impl Printer {
    /// Appends the text of `jsonpath_out`.
    pub(super) fn print_jsonpath(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        let header: u32 = Reader::new(bytes).field("a jsonpath's header")?;
        if header & !IS_LAX != VERSION {
            return Err(defect!(ValueInvalid, "a jsonpath has the invalid header {header:#010x}"));
        } else if header & IS_LAX == 0 {
            out.extend(b"strict ");
        }
        let root = (size_of_val(&header), PathPlace::Operand(TIGHTEST));
        print_tree(root, bytes.len(), out, |node, parts| self.expand_item(bytes, node, parts))
    }

    fn expand_item(
        self,
        bytes: &[u8],
        (start, place): PathNode,
        parts: &mut NodeParts<PathNode>,
    ) -> Result<(), Defect> {
        let r = &mut Reader::new(bytes);
        r.bytes("the items before", start)?;
        let (number, next) = (r.field::<u8>("an item's type")?, r.aligned::<u32>("nextPos")?);
        let is_shifted =
            number >= DATETIME && !self.dialect.is_none_or(Dialect::jsonpath_has_datetime);
        let item = ITEMS.get(usize::from(number) + usize::from(is_shifted));
        let at = |offset: u32, place| (start + offset as usize, place);
        let is_wrapped = |own| matches!(place, PathPlace::Operand(outer) if own <= outer);
        let is_step = matches!(place, PathPlace::Step);
        match *item.unwrap_or(&PathItem::Unused) {
            PathItem::Word(word) => parts.text(word),
            PathItem::String(prefix) => parts.text(prefix).text(self.read_json_string(r)?),
            PathItem::Key => parts.text_if(is_step, ".").text(self.read_json_string(r)?),
            PathItem::AnyKey => parts.text_if(is_step, ".").text("*"),
            PathItem::Bool => parts.text((r.field::<u8>("a bool")? != 0).to_string()),
            PathItem::Numeric => {
                let Some((Varlena::Plain(numeric), _)) = Varlena::at(r.remaining()) else {
                    return Err(defect!(ValueInvalid, "a number in a jsonpath is malformed"));
                };
                let mut text = Vec::new();
                number::print_numeric(numeric, &mut text)?;
                let wraps = next > 0 && self.dialect.is_none_or(Dialect::jsonpath_wraps_numbers);
                parts.text_if(wraps, "(").text(text).text_if(wraps, ")")
            }
            PathItem::Infix(operator, binding) => {
                let (wraps, inner) = (is_wrapped(binding), PathPlace::Operand(binding));
                parts.text_if(wraps, "(").node(at(r.field("left")?, inner));
                parts.text(format!(" {operator} ")).node(at(r.field("right")?, inner));
                parts.text_if(wraps, ")")
            }
            PathItem::Sign(sign) => {
                let (wraps, inner) = (is_wrapped(TIGHTEST - 1), PathPlace::Operand(TIGHTEST - 1));
                parts.text_if(wraps, "(").text(sign).node(at(r.field("arg")?, inner));
                parts.text_if(wraps, ")")
            }
            PathItem::Around(before, after) => {
                parts.text(before).node(at(r.field("arg")?, PathPlace::Enclosed)).text(after)
            }
            PathItem::Method(name, count) => {
                parts.text(format!(".{name}("));
                for (nth, offset) in r.array("args", count)?.enumerate().filter(|arg| arg.1 > 0) {
                    parts.text_if(nth > 0, ",").node(at(offset, PathPlace::Enclosed));
                }
                parts.text(")")
            }
            PathItem::Subscripts => {
                parts.text("[");
                for nth in 0..r.field::<u32>("nelems")? {
                    parts.text_if(nth > 0, ",").node(at(r.field("from")?, PathPlace::Enclosed));
                    if let to @ 1.. = r.field("to")? {
                        parts.text(" to ").node(at(to, PathPlace::Enclosed));
                    }
                }
                parts.text("]")
            }
            PathItem::Levels => {
                parts.text_if(is_step, ".").text(levels(r.field("first")?, r.field("last")?))
            }
            PathItem::LikeRegex => {
                let (flags, wraps) = (r.field::<u32>("flags")?, is_wrapped(TIGHTEST));
                parts.text_if(wraps, "(").node(at(r.field("expr")?, PathPlace::Operand(TIGHTEST)));
                parts.text(" like_regex ").text(self.read_json_string(r)?);
                let letters = "ismxq".char_indices().filter(|(bit, _)| flags >> bit & 1 == 1);
                let letters: String = letters.map(|(_, letter)| letter).collect();
                parts.text_if(flags != 0, &format!(" flag \"{letters}\"")).text_if(wraps, ")")
            }
            PathItem::Unused => {
                return Err(defect!(ValueInvalid, "a jsonpath item has the unknown type {number}"));
            }
        };
        if next > 0 {
            parts.node(at(next, PathPlace::Step));
        }
        Ok(())
    }

    /// Reads a length and a text, and returns the text as a JSON string.
    fn read_json_string(self, r: &mut Reader) -> Result<Vec<u8>, Defect> {
        let (len, mut quoted) = (r.field::<u32>("a string's length")?, Vec::new());
        self.print_json_string(r.bytes("a string", len as usize)?, &mut quoted)?;
        Ok(quoted)
    }
}

/// The step `**` with the levels of nesting that it searches.
fn levels(first: u32, last: u32) -> String {
    let level = |level| if level == u32::MAX { "last".into() } else { format!("{level}") };
    match (first, last) {
        (0, u32::MAX) => "**".into(),
        _ if first == last => format!("**{{{}}}", level(first)),
        _ => format!("**{{{} to {}}}", level(first), level(last)),
    }
}
