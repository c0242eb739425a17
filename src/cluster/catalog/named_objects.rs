//! The objects that a value can refer to by OID, and the extension that each type belongs to.

use foldhash::HashMap;

use super::{
    Catalog, Database,
    folder::prefetch_catalogs,
    lookups::{Dependency, all_rows},
    rows::{CatalogRow, NamedRow},
};
use crate::{
    base::{dialect::Dialect, finding::Defect, types::Oid},
    datum::{Columns, Encoding, array::Array},
    format::decode::Reader,
};

/// The leading columns of a row in any catalog that starts with an OID and a name.
#[derive(Clone)]
pub struct NamedObject {
    pub oid: Oid,
    pub name: Vec<u8>,
    /// Zero for an object that is in no schema.
    pub namespace: Oid,
    /// The types of a function's arguments, or of an operator's two operands.
    pub arguments: Vec<Oid>,
    /// A collation's `collencoding`. `None` if the object serves every encoding.
    pub encoding: Option<Encoding>,
}

/// The objects in one catalog.
#[derive(Default)]
pub struct NamedObjects {
    pub all: Vec<NamedObject>,
    /// Whether the catalog was read whole.
    pub is_complete: bool,
}

/// A row's OID and name, and the bytes of its other columns. Their leading ones are never NULL.
struct UndecodedRow(NamedRow, Vec<u8>);

impl CatalogRow for UndecodedRow {
    type Key = Oid;

    fn read(c: &mut Columns, dialect: Dialect) -> Result<Self, Defect> {
        Ok(Self(NamedRow::read(c, dialect)?, c.remaining().into()))
    }

    fn key(&self) -> Oid {
        self.0.oid
    }
}

impl NamedObject {
    /// An object in the schema `namespace`, which no other object of that name can be in.
    pub fn plain(oid: Oid, name: &[u8], namespace: Oid) -> Self {
        Self { oid, name: name.into(), namespace, arguments: Vec::new(), encoding: None }
    }

    fn read(catalog: Oid, UndecodedRow(named, rest): &UndecodedRow) -> Result<Self, Defect> {
        let c = &mut Columns::of_values(rest, None, usize::MAX);
        let is = |other: Catalog| other.oid == catalog;
        let has_schema =
            ![Catalog::AUTHID, Catalog::DATABASE, Catalog::EXTENSION].into_iter().any(is);
        let namespace = if has_schema { c.fixed("namespace")? } else { Oid(0) };
        let mut object = Self::plain(named.oid, &named.name, namespace);
        if is(Catalog::PROC) {
            c.skip::<u32>(&[
                "proowner",
                "prolang",
                "procost",
                "prorows",
                "provariadic",
                "prosupport",
            ])?;
            c.skip::<u8>(&["prokind", "prosecdef", "proleakproof", "proisstrict", "proretset"])?;
            c.skip::<u8>(&["provolatile", "proparallel"])?;
            c.skip::<i16>(&["pronargs", "pronargdefaults"])?;
            c.fixed::<Oid>("prorettype")?;
            let types = c.varlena("proargtypes", 4)?.map(|types| types.inline()).transpose()?;
            let types = Array::read(types.as_deref().unwrap_or_default())?.elements;
            object.arguments =
                Reader::new(types.remaining()).array("proargtypes", types.natts())?.collect();
        } else if is(Catalog::OPERATOR) {
            c.fixed::<Oid>("oprowner")?;
            c.skip::<u8>(&["oprkind", "oprcanmerge", "oprcanhash"])?;
            object.arguments = vec![c.fixed("oprleft")?, c.fixed("oprright")?];
        } else if is(Catalog::COLLATION) {
            c.fixed::<Oid>("collowner")?;
            c.skip::<u8>(&["collprovider", "collisdeterministic"])?;
            object.encoding = u32::try_from(c.fixed::<i32>("collencoding")?).ok().map(Encoding);
        }
        Ok(object)
    }
}

impl Database {
    /// The objects in a catalog. There are none if its file is missing.
    pub(super) fn named_objects(&self, catalog: Catalog) -> NamedObjects {
        prefetch_catalogs(self.catalog(catalog));
        let rows = self.rows_where::<UndecodedRow>(catalog, |_| true);
        let all: Vec<_> = rows.iter().flat_map(|row| NamedObject::read(catalog.oid, row)).collect();
        NamedObjects { is_complete: rows.is_complete() && all.len() == rows.current.len(), all }
    }

    /// The name of the extension that a type belongs to. `None` if it belongs to none, or if that is
    /// unknown.
    pub(super) fn extension_of_type(&self, type_: Oid) -> Option<&str> {
        let read = || {
            let is_membership =
                |row: &Dependency| row.deptype == b'e' && row.object.0 == Catalog::TYPE.oid;
            prefetch_catalogs(
                [Catalog::DEPEND, Catalog::EXTENSION].into_iter().flat_map(|one| self.catalog(one)),
            );
            let members = all_rows(self.catalog(Catalog::DEPEND)?, is_membership)?;
            let extensions = self.named_objects(Catalog::EXTENSION).all;
            let named = |member: &Dependency| {
                let extension =
                    extensions.iter().find(|extension| extension.oid == member.needed.1)?;
                Some((member.object.1, self.encoding().decode(&extension.name)))
            };
            Some(members.iter().filter_map(named).collect::<HashMap<_, _>>())
        };
        self.extensions_of_types
            .get_or_init(|| read().unwrap_or_default())
            .get(&type_)
            .map(|name| &**name)
    }
}
