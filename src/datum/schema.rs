//! Columns and their types, as far as reading and printing values needs them.

use std::sync::Arc;

/// How the values of a type are laid out in a tuple: `typlen`, `typalign` and `typbyval`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeStorage {
    /// The length in bytes, or `VARLENA` or `C_STRING`.
    pub len: i16,
    /// In bytes: 1, 2, 4 or 8.
    pub alignment: usize,
    pub by_value: bool,
}

impl TypeStorage {
    pub const VARLENA: i16 = -1;
    pub const C_STRING: i16 = -2;

    /// The storage of a type whose values start with a varlena header.
    pub const fn varlena(alignment: usize) -> Self {
        Self { len: Self::VARLENA, alignment, by_value: false }
    }
}

/// The built-in types that do not contain other types. Types that print alike share a variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    Int2,
    Int4,
    Int8,
    Unsigned4,
    Unsigned8,
    Float4,
    Float8,
    Numeric,
    Money,
    Char,
    Name,
    Text,
    Bytea,
    Date,
    Time,
    TimeTz,
    Timestamp,
    TimestampTz,
    Interval,
    Uuid,
    Jsonb,
    Xml,
    Inet,
    Cidr,
    Macaddr,
    Bits,
    Tid,
    Lsn,
    Point,
    Line,
    Lseg,
    Box,
    Path,
    Polygon,
    Circle,
    Tsvector,
}

/// What kind of type this is, with the types or labels that it is made of.
#[derive(Debug)]
pub enum TypeForm {
    Scalar(Scalar),
    /// Each label's OID and text, in the type's order.
    Enum(Vec<(u32, Vec<u8>)>),
    Domain {
        base: Arc<Type>,
        typmod: i32,
    },
    Array(Arc<Type>),
    Composite {
        fields: Vec<Attribute>,
        is_table: bool,
    },
    /// `multirange` is the name of the multirange type that belongs to the range type.
    Range {
        subtype: Arc<Type>,
        multirange: Option<String>,
    },
    Multirange(Arc<Type>),
    /// A type that pgstrata cannot print, or a type that contains one.
    Unknown,
}

/// A data type, with all that is needed to read, print and name its values.
#[derive(Debug)]
pub struct Type {
    /// `None` for a type that every database has.
    pub schema: Option<String>,
    pub name: String,
    pub storage: TypeStorage,
    pub form: TypeForm,
}

impl Type {
    /// For a domain, the type under all its levels. Any other type is its own base.
    #[inline]
    pub fn base(&self) -> &Self {
        let mut base = self;
        while let TypeForm::Domain { base: next, .. } = &base.form {
            base = next;
        }
        base
    }

    /// False if an enum's label or a composite type's field has changed in `later`, so that the text of a
    /// value may stand for another value there.
    pub fn text_means_the_same_in(&self, later: &Self) -> bool {
        use TypeForm::{Array, Composite, Enum, Multirange, Range};
        match (&self.base().form, &later.base().form) {
            (Enum(then), Enum(now)) => {
                let mut now = now.iter();
                then.iter().all(|label| now.any(|kept| kept == label))
            }
            (Array(then), Array(now))
            | (Multirange(then), Multirange(now))
            | (Range { subtype: then, .. }, Range { subtype: now, .. }) => {
                then.text_means_the_same_in(now)
            }
            (Composite { fields: then, .. }, Composite { fields: now, .. }) => {
                let is_kept = |(then, now): (&Attribute, &Attribute)| {
                    then.is_dropped == now.is_dropped
                        && then.type_.text_means_the_same_in(&now.type_)
                };
                then.len() == now.len() && then.iter().zip(now).all(is_kept)
            }
            _ => true,
        }
    }

    /// A type with the same storage, whose values are printed as `bytea`.
    pub fn as_bytes(&self) -> Self {
        Self { schema: None, name: String::new(), storage: self.storage, form: TypeForm::Unknown }
    }

    /// Whether pgstrata can print the type's values. Other values are printed as `bytea`.
    pub fn is_known(&self) -> bool {
        !matches!(self.form, TypeForm::Unknown)
    }
}

/// A column of a table, or a field of a composite type.
#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub storage: TypeStorage,
    pub type_: Arc<Type>,
    pub typmod: i32,
    pub is_not_null: bool,
    pub is_dropped: bool,
    /// Whether it is a virtual generated column, which is stored as NULL.
    pub is_virtual: bool,
    /// From `attmissingval`: the value for rows that were written before the column was added.
    pub missing: Option<Vec<u8>>,
    /// True if the files do not show whether the last change to the column's definition committed.
    pub is_undecided: bool,
}

impl Attribute {
    /// A plain column that allows NULL, and has no type modifier.
    pub fn new(name: String, type_: Arc<Type>) -> Self {
        let storage = type_.storage;
        Self {
            name,
            storage,
            type_,
            typmod: -1,
            is_not_null: false,
            is_dropped: false,
            is_virtual: false,
            missing: None,
            is_undecided: false,
        }
    }
}
