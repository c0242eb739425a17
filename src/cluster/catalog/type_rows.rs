//! The rows of `pg_type`, `pg_enum` and `pg_range`.

use super::rows::{CatalogRow, NamedRow, alignment};
use crate::{
    base::{dialect::Dialect, finding::Defect, types::Oid},
    datum::{Columns, TypeStorage},
};

/// The columns of `pg_type` that tell how a type is stored and what it is built from.
pub struct TypeRow {
    pub named: NamedRow,
    pub typnamespace: Oid,
    pub storage: TypeStorage,
    pub typtype: u8,
    pub typrelid: Oid,
    pub typelem: Oid,
    pub typarray: Oid,
    pub typbasetype: Oid,
    pub typtypmod: i32,
}

impl CatalogRow for TypeRow {
    type Key = Oid;

    fn read(c: &mut Columns, dialect: Dialect) -> Result<Self, Defect> {
        let (named, typnamespace) = (NamedRow::read(c, dialect)?, c.fixed("typnamespace")?);
        c.fixed::<Oid>("typowner")?;
        let (len, by_value, typtype) =
            (c.fixed("typlen")?, c.fixed("typbyval")?, c.fixed("typtype")?);
        c.skip::<u8>(&["typcategory", "typispreferred", "typisdefined", "typdelim"])?;
        let typrelid = c.fixed("typrelid")?;
        if dialect.type_has_subscript_handler() {
            c.fixed::<Oid>("typsubscript")?;
        }
        let (typelem, typarray) = (c.fixed("typelem")?, c.fixed("typarray")?);
        c.skip::<Oid>(&[
            "typinput",
            "typoutput",
            "typreceive",
            "typsend",
            "typmodin",
            "typmodout",
            "typanalyze",
        ])?;
        let storage = TypeStorage { len, alignment: alignment(c, "typalign")?, by_value };
        c.skip::<u8>(&["typstorage", "typnotnull"])?;
        let (typbasetype, typtypmod) = (c.fixed("typbasetype")?, c.fixed("typtypmod")?);
        Ok(Self {
            named,
            typnamespace,
            storage,
            typtype,
            typrelid,
            typelem,
            typarray,
            typbasetype,
            typtypmod,
        })
    }

    fn key(&self) -> Oid {
        self.named.oid
    }
}

/// A row of `pg_enum`: one label of an enum type.
pub struct EnumRow {
    pub oid: Oid,
    pub enumtypid: Oid,
    pub enumsortorder: f32,
    pub enumlabel: Vec<u8>,
}

impl CatalogRow for EnumRow {
    type Key = Oid;

    fn read(c: &mut Columns, _: Dialect) -> Result<Self, Defect> {
        let (oid, enumtypid) = (c.fixed("oid")?, c.fixed("enumtypid")?);
        Ok(Self {
            oid,
            enumtypid,
            enumsortorder: c.fixed("enumsortorder")?,
            enumlabel: c.name("enumlabel")?.to_vec(),
        })
    }

    fn key(&self) -> Oid {
        self.oid
    }
}

/// The leading columns of `pg_range`.
pub struct RangeRow {
    pub rngtypid: Oid,
    pub rngsubtype: Oid,
    /// `None` before PostgreSQL 14, which added multiranges.
    pub rngmultitypid: Option<Oid>,
}

impl CatalogRow for RangeRow {
    type Key = Oid;

    fn read(c: &mut Columns, dialect: Dialect) -> Result<Self, Defect> {
        let (rngtypid, rngsubtype) = (c.fixed("rngtypid")?, c.fixed("rngsubtype")?);
        let rngmultitypid =
            dialect.has_multiranges().then(|| c.fixed("rngmultitypid")).transpose()?;
        Ok(Self { rngtypid, rngsubtype, rngmultitypid })
    }

    fn key(&self) -> Oid {
        self.rngtypid
    }
}
