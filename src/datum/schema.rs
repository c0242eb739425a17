//! Columns and their types, as far as reading and printing values needs them.

use std::sync::Arc;

use foldhash::HashMap;

use crate::base::types::{Oid, Quoted};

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
    Tsquery,
    /// `gtsvector`.
    TsvectorKey,
    Jsonpath,
    Int2Vector,
    OidVector,
    Snapshot,
    Ndistinct,
    Dependencies,
}

/// How the types of well-known extensions are printed. Types that print alike share a variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExtensionCodec {
    Cube,
    Ean13,
    /// An ISBN, ISMN, ISSN or UPC in its older form.
    ShortIsn,
    Hstore,
    Ltree,
    Lquery,
    Ltxtquery,
    Postgis,
    Seg,
    Vector,
    Halfvec,
    Sparsevec,
}

/// The names of the objects that the values of a type refer to by OID.
#[derive(Debug, Default)]
pub struct ObjectNames {
    /// By OID, as they are printed, in the database's encoding.
    pub texts: HashMap<u32, Vec<u8>>,
    /// A catalog that could not be read whole, so that names may be missing.
    pub lacking: Option<&'static str>,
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
    Extension(ExtensionCodec),
    /// `regclass` and its kin.
    ObjectName(ObjectNames),
    /// Holds the names of the roles.
    AclItem(ObjectNames),
    /// An array that names the type of its elements. Holds all the types of the database.
    AnyArray(HashMap<Oid, Arc<Type>>),
    /// A type whose values pgstrata can print only as `bytea`.
    Unknown,
}

/// A data type, with all that is needed to read, print and name its values.
#[derive(Debug)]
pub struct Type {
    /// `None` for a type that every database has.
    pub schema: Option<String>,
    pub name: String,
    /// The extension that it belongs to, if that was needed to print its values.
    pub extension: Option<String>,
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
        let (storage, form) = (self.storage, TypeForm::Unknown);
        Self { schema: None, name: String::new(), extension: None, storage, form }
    }

    /// This type or a type within it, for which `is_wanted` is true.
    pub fn find(&self, is_wanted: fn(&Self) -> bool) -> Option<&Self> {
        match &self.form {
            _ if is_wanted(self) => Some(self),
            TypeForm::Domain { base: inner, .. }
            | TypeForm::Array(inner)
            | TypeForm::Range { subtype: inner, .. }
            | TypeForm::Multirange(inner) => inner.find(is_wanted),
            TypeForm::Composite { fields, .. } => {
                let mut fields = fields.iter().filter(|field| !field.is_dropped);
                fields.find_map(|field| field.type_.find(is_wanted))
            }
            _ => None,
        }
    }

    /// The type within this one, or this one itself, whose values are printed as `bytea`.
    pub fn undecoded_part(&self) -> Option<&Self> {
        self.find(|part| matches!(part.form, TypeForm::Unknown))
    }

    fn lacking_catalog(&self) -> Option<&'static str> {
        match &self.form {
            TypeForm::ObjectName(names) | TypeForm::AclItem(names) => names.lacking,
            _ => None,
        }
    }

    /// Whether pgstrata prints the type's values as the server does.
    pub fn is_known(&self) -> bool {
        self.why_unknown().is_none()
    }

    /// Why the values are not printed as the server prints them. The words follow "column x has".
    pub fn why_unknown(&self) -> Option<String> {
        let undecoded = self.undecoded_part();
        let part = undecoded.or_else(|| self.find(|part| part.lacking_catalog().is_some()))?;
        let whole = if std::ptr::eq(part, self) { "the type" } else { "values of the type" };
        let name = Quoted(&part.name);
        Some(match part.lacking_catalog() {
            Some(catalog) => format!(
                "{whole} {name}, but {catalog} is missing or damaged, so some values may be written as OIDs in place of names"
            ),
            None => format!(
                "{whole} {name}, which pgstrata cannot decode, so the values are written as raw bytes in hex"
            ),
        })
    }

    /// Whether its values name objects, as those of `regclass` do.
    pub fn names_objects(&self) -> bool {
        matches!(self.form, TypeForm::ObjectName(_) | TypeForm::AclItem(_))
    }

    /// Whether the server refuses every text as a value of this type, as it does for `pg_node_tree`.
    pub fn has_no_input(&self) -> bool {
        use Scalar::{Dependencies, Ndistinct, TsvectorKey};
        match self.form {
            TypeForm::AnyArray(_) | TypeForm::Scalar(Ndistinct | Dependencies | TsvectorKey) => {
                true
            }
            _ => self.schema.is_none() && ["pg_node_tree", "pg_mcv_list"].contains(&&*self.name),
        }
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
    /// Whether it is a generated column of either kind.
    pub is_generated: bool,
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
            is_generated: false,
            missing: None,
            is_undecided: false,
        }
    }
}
