//! Prints a value of any type. Arrays, composites, ranges and multiranges are printed here, because
//! they contain values of any type.
//!
//! Each value is given without its varlena header, but alignment within it includes that header.

use std::iter::repeat_n;

use super::{
    Printer,
    buffer::{check_len, put},
    byte_search::ByteSet,
    extension,
    scalar::read_fixed,
    string, system,
};
use crate::{
    base::{
        finding::{Defect, defect},
        types::Oid,
    },
    datum::{
        Attribute, Columns, ExtensionCodec, Scalar, Type, TypeForm, VARLENA_HEADER_LEN, Varlena,
        array::Array,
    },
    format::{
        decode::{Reader, flags},
        heap::HeapTuple,
    },
};

flags! {
    RangeFlags: u8 {
        EMPTY = 0x01,
        LB_INC = 0x02,
        UB_INC = 0x04,
        LB_INF = 0x08,
        UB_INF = 0x10,
    }
}

/// The rules for quoting a member of an array, a composite or a range. A member always needs quotes
/// if it is empty, or has white space, a double quote or a backslash.
#[derive(Clone, Copy)]
struct Quoting {
    /// The other bytes that make quotes necessary. A byte may be repeated.
    specials: [u8; 5],
    /// In an array, the word NULL needs quotes too, and a double quote gets a backslash instead of
    /// being doubled.
    is_array: bool,
}

impl Printer {
    /// Appends a value's text, in the database's encoding. `bytes` is decompressed, and has no
    /// varlena header.
    pub fn print(self, type_: &Type, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        match &type_.form {
            TypeForm::Scalar(scalar) => self.print_scalar(*scalar, bytes, out)?,
            TypeForm::Domain { base, .. } => self.print(base, bytes, out)?,
            TypeForm::Enum(labels) => {
                let oid: u32 = read_fixed(bytes)?;
                let label = labels.iter().find(|(label_oid, _)| *label_oid == oid);
                out.extend(
                    &label
                        .ok_or_else(|| {
                            defect!(
                                ValueInvalid,
                                "pg_enum has no label with OID {oid} for this type"
                            )
                        })?
                        .1,
                );
            }
            TypeForm::Array(element) => self.print_array(element, bytes, out)?,
            TypeForm::Composite { fields, .. } => self.print_composite(fields, bytes, out)?,
            TypeForm::Range { subtype, .. } => self.print_range(subtype, bytes, out)?,
            TypeForm::Multirange(range) => self.print_multirange(range, bytes, out)?,
            TypeForm::Extension(codec) => extension::print(self, *codec, bytes, out)?,
            TypeForm::ObjectName(names) => system::print_object(names, read_fixed(bytes)?, out),
            TypeForm::AclItem(roles) => system::print_aclitem(roles, bytes, out)?,
            TypeForm::AnyArray(types) => {
                let elemtype = Array::read(bytes)?.elemtype;
                let element = types.get(&elemtype).filter(|element| element.is_known());
                let unknown = || {
                    defect!(
                        TypeUnknown,
                        "pgstrata cannot decode the elements of this array, whose type has the OID {elemtype}"
                    )
                };
                self.print_array(element.ok_or_else(unknown)?, bytes, out)?
            }
            TypeForm::Unknown => string::print_bytea(bytes, out),
        }
        check_len(out)
    }

    /// Prints an element, a field or a bound, in quotes if it needs them.
    #[inline(always)]
    fn print_member(
        self,
        type_: &Type,
        value: Varlena,
        quoting: Quoting,
        out: &mut Vec<u8>,
    ) -> Result<(), Defect> {
        let (start, bytes) = (out.len(), value.inline()?);
        // A number never needs quotes.
        if let TypeForm::Scalar(
            number @ (Scalar::Int4 | Scalar::Int8 | Scalar::Float4 | Scalar::Float8),
        ) = type_.form
            && self.print_plain(number, &bytes, out)
        {
            return Ok(());
        }
        self.print(type_, &bytes, out)?;
        let [a, b, c, d, e] = quoting.specials;
        let specials = ByteSet::new(b'\t', b'\r', [b'"', b'\\', b' ', a, b, c, d, e]);
        let text = &out[start..];
        if text.is_empty()
            || specials.is_in(text)
            || quoting.is_array && text.eq_ignore_ascii_case(b"NULL")
        {
            let text = out.split_off(start);
            out.push(b'"');
            for byte in text {
                out.extend(matches!(byte, b'"' | b'\\').then_some(if quoting.is_array {
                    b'\\'
                } else {
                    byte
                }));
                out.push(byte);
            }
            out.push(b'"');
        }
        check_len(out)
    }

    fn print_array(self, element: &Type, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        let Array { dimensions, mut elements, .. } = Array::read(bytes)?;
        if elements.natts() == 0 {
            out.extend(b"{}");
            return Ok(());
        }
        if dimensions.iter().any(|&(_, lower)| lower != 1) {
            dimensions.iter().for_each(|&(len, lower)| {
                put!(out, "[{lower}:{}]", i64::from(lower) + i64::from(len) - 1)
            });
            out.push(b'=');
        }
        let specials = match element.base().form {
            TypeForm::Scalar(Scalar::Box) => *b";{}{}",
            TypeForm::Extension(ExtensionCodec::Postgis) => *b":{}{}",
            _ => *b",{}{}",
        };
        let row_len = dimensions.last().map_or(1, |&(len, _)| len as usize);
        // How many dimensions begin with the nth element.
        let dimensions_starting_at = |nth: usize| {
            let sizes = dimensions.iter().rev().scan(1_usize, |size, &(len, _)| {
                *size = size.saturating_mul(len as usize);
                Some(*size)
            });
            sizes.take_while(|&size| nth.is_multiple_of(size)).count()
        };
        let mut row_end = row_len;
        dimensions.iter().for_each(|_| out.push(b'{'));
        for nth in 0..elements.natts() {
            if nth == row_end {
                let depth = dimensions_starting_at(nth);
                out.extend(repeat_n(b'}', depth).chain([specials[0]]).chain(repeat_n(b'{', depth)));
                row_end += row_len;
            } else if nth > 0 {
                out.push(specials[0]);
            }
            match elements.value(element.storage)? {
                Some(value) => {
                    self.print_member(element, value, Quoting { specials, is_array: true }, out)?
                }
                None => out.extend(b"NULL"),
            }
        }
        dimensions.iter().for_each(|_| out.push(b'}'));
        verify_end(elements, element.storage.alignment)
    }

    /// A composite value is a heap tuple whose first four bytes are the varlena header.
    fn print_composite(
        self,
        fields: &[Attribute],
        bytes: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Defect> {
        let whole = [&[0; VARLENA_HEADER_LEN], bytes].concat();
        let tuple = HeapTuple::read(&mut Reader::new(&whole))
            .map_err(|defect| defect!(ValueInvalid, "{}", defect.message()))?;
        let (mut columns, mut separator) = (Columns::new(&tuple), None);
        out.push(b'(');
        for (nth, field) in fields.iter().enumerate() {
            let missing =
                field.missing.as_deref().filter(|_| nth >= columns.natts()).map(Varlena::Plain);
            let value = columns.value(field.storage)?.or(missing);
            if !field.is_dropped {
                out.extend(separator.replace(b','));
                let quoting = Quoting { specials: *b",()()", is_array: false };
                value
                    .into_iter()
                    .try_for_each(|value| self.print_member(&field.type_, value, quoting, out))?;
            }
        }
        out.push(b')');
        verify_end(columns, 1)
    }

    fn print_range(self, subtype: &Type, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        let r = &mut Reader::new(bytes);
        r.field::<Oid>("rangetypid")?;
        let mut bounds = Columns::of_values(
            r.bytes("the bounds", r.remaining().len().saturating_sub(1))?,
            None,
            2,
        );
        self.print_bounds(subtype, r.field("a range's flags")?, &mut bounds, out)?;
        verify_end(bounds, 1)
    }

    fn print_multirange(self, range: &Type, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Defect> {
        let TypeForm::Range { subtype, .. } = &range.form else {
            return Err(defect!(
                ValueInvalid,
                "the catalogs give this multirange type no range type"
            ));
        };
        let (r, alignment) = (&mut Reader::new(bytes), subtype.storage.alignment);
        r.field::<Oid>("multirangetypid")?;
        let count = r.field::<u32>("rangeCount")? as usize;
        r.list::<u32>("the ranges' offsets", count.saturating_sub(1))?;
        let flags = r.array("the ranges' flags", count)?;
        let start =
            (VARLENA_HEADER_LEN + r.position()).next_multiple_of(alignment) - VARLENA_HEADER_LEN;
        let mut bounds =
            Columns::of_values(bytes.get(start..).unwrap_or_default(), None, 2 * count);
        out.push(b'{');
        for (nth, flags) in flags.enumerate() {
            out.extend((nth > 0).then_some(b','));
            bounds.align(alignment)?;
            self.print_bounds(subtype, flags, &mut bounds, out)?;
        }
        out.push(b'}');
        verify_end(bounds, alignment)
    }

    /// Prints one range, whose bounds are the next values in `bounds`.
    fn print_bounds(
        self,
        subtype: &Type,
        flags: RangeFlags,
        bounds: &mut Columns,
        out: &mut Vec<u8>,
    ) -> Result<(), Defect> {
        if flags.contains(RangeFlags::EMPTY) {
            out.extend(b"empty");
            return Ok(());
        }
        let opener = if flags.contains(RangeFlags::LB_INC) { b'[' } else { b'(' };
        for (lead, infinite) in [(opener, RangeFlags::LB_INF), (b',', RangeFlags::UB_INF)] {
            out.push(lead);
            if let Some(value) = (!flags.contains(infinite))
                .then(|| bounds.value(subtype.storage))
                .transpose()?
                .flatten()
            {
                self.print_member(
                    subtype,
                    value,
                    Quoting { specials: *b",()[]", is_array: false },
                    out,
                )?;
            }
        }
        out.push(if flags.contains(RangeFlags::UB_INC) { b']' } else { b')' });
        Ok(())
    }
}

/// Checks that only padding follows the last member.
fn verify_end(members: Columns, alignment: usize) -> Result<(), Defect> {
    match members.remaining().len() {
        left if left < alignment => Ok(()),
        left => {
            Err(defect!(ValueInvalid, "the value has {left} extra bytes after its last element"))
        }
    }
}
