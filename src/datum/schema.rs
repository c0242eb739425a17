//! Columns and their types, as far as reading and printing values needs them.

use std::sync::Arc;

/// How a value lies among its neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeStorage {
    pub len: i16,
    /// 1, 2, 4 or 8.
    pub alignment: usize,
    pub by_value: bool,
}

impl TypeStorage {
    pub const VARLENA: i16 = -1;
    pub const C_STRING: i16 = -2;

    pub const fn varlena(alignment: usize) -> Self {
        Self { len: Self::VARLENA, alignment, by_value: false }
    }
}

/// The built-in types that are not made of others, by how they print.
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

#[derive(Debug)]
pub enum Form {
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
    /// With the name of its multirange type.
    Range {
        subtype: Arc<Type>,
        multirange: Option<String>,
    },
    Multirange(Arc<Type>),
    /// It is, or holds, a type that cannot be printed.
    Unknown,
}

#[derive(Debug)]
pub struct Type {
    /// `None` for a type that every database has.
    pub schema: Option<String>,
    pub name: String,
    pub storage: TypeStorage,
    pub form: Form,
}

impl Type {
    /// What its values look like.
    #[inline(always)]
    pub fn base(&self) -> &Self {
        let mut base = self;
        while let Form::Domain { base: next, .. } = &base.form {
            base = next;
        }
        base
    }

    pub fn is_known(&self) -> bool {
        !matches!(self.form, Form::Unknown)
    }
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub storage: TypeStorage,
    pub type_: Arc<Type>,
    pub typmod: i32,
    pub is_not_null: bool,
    pub is_dropped: bool,
    /// Generated when it is read, and so stored as NULL.
    pub is_virtual: bool,
    /// The value in rows that are older than the column.
    pub missing: Option<Vec<u8>>,
    /// Whether it is unknown if the transaction that last changed its definition committed.
    pub is_undecided: bool,
}

impl Attribute {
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
