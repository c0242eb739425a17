//! The columns of relations, from `pg_attribute`. It is the largest catalog, so it is read only
//! for the relations that need it.

use std::collections::{HashMap, HashSet};

use super::{
    Database,
    rows::{PG_ATTRIBUTE, Row},
    scan::Rows,
};
use crate::{
    cluster::Relation,
    datum::Columns,
    dialect::Dialect,
    finding::{Defect, defect},
    types::Oid,
};

#[derive(Clone, Copy, Debug)]
pub struct Column {
    attrelid: Oid,
    attnum: i16,
    pub atttypid: Oid,
    /// -1 for a varlena, and -2 for a C string.
    pub attlen: i16,
    /// In bytes.
    pub attalign: usize,
}

impl Row for Column {
    type Key = (Oid, i16);

    fn read(c: &mut Columns, dialect: Dialect) -> Result<Self, Defect> {
        let attrelid = c.fixed("attrelid")?;
        c.name("attname")?;
        let atttypid = c.fixed("atttypid")?;
        if !dialect.attribute_is_narrow() {
            c.fixed::<i32>("attstattarget")?;
        }
        let (attlen, attnum) = (c.fixed("attlen")?, c.fixed("attnum")?);
        if !dialect.attribute_is_narrow() {
            c.fixed::<i32>("attndims")?;
        }
        if dialect.attribute_has_cache_offset() {
            c.fixed::<i32>("attcacheoff")?;
        }
        c.fixed::<i32>("atttypmod")?;
        if dialect.attribute_is_narrow() {
            c.fixed::<i16>("attndims")?;
        }
        c.fixed::<bool>("attbyval")?;
        if dialect.attribute_has_storage_before_alignment() {
            c.fixed::<u8>("attstorage")?;
        }
        let attalign = match c.fixed("attalign")? {
            b'c' => 1,
            b's' => 2,
            b'i' => 4,
            b'd' => 8,
            other => return Err(defect!(ValueInvalid, "attalign {other:#04x} is unknown")),
        };
        Ok(Self { attrelid, attnum, atttypid, attlen, attalign })
    }

    fn key(&self) -> (Oid, i16) {
        (self.attrelid, self.attnum)
    }
}

impl Database {
    pub fn pg_attribute(&self) -> Option<&Relation> {
        self.relations
            .iter()
            .map(|relation| &**relation)
            .find(|relation| relation.identity.oid == Some(PG_ATTRIBUTE.1))
    }

    /// The user columns of each relation in `wanted` that has no gap in them, in order.
    pub fn columns(&self, wanted: &HashSet<Oid>) -> HashMap<Oid, Vec<Column>> {
        let mut columns = HashMap::<_, Vec<Column>>::new();
        if let Some((catalog, dialect)) =
            self.pg_attribute().and_then(|catalog| Some((catalog, catalog.context.dialect?)))
        {
            let rows = Rows::read_where(catalog, dialect, |column: &Column| {
                column.attnum > 0 && wanted.contains(&column.attrelid)
            });
            rows.iter()
                .for_each(|column| columns.entry(column.attrelid).or_default().push(*column));
        }
        columns.retain(|_, columns| {
            columns.iter().zip(1..).all(|(column, attnum)| column.attnum == attnum)
        });
        columns
    }
}
