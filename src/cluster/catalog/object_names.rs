//! The names that `regclass` and its kin print. A name has its schema unless the default `search_path`
//! finds the object without it.

use foldhash::HashMap;

use super::{
    Catalog,
    named_objects::{NamedObject, NamedObjects},
    type_catalogs::TypeCatalogs,
};
use crate::{
    base::{dialect::Dialect, types::Oid},
    datum::{Encoding, ObjectNames, built_in, quote_grantee, quote_identifier},
};

/// The schemas of the default `search_path`, for a role that has no schema of its own.
const SEARCH_PATH: [&[u8]; 2] = [b"pg_catalog", b"public"];

/// How a type prints an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameStyle {
    Name,
    /// A function or an operator with the types of its arguments.
    Signature,
    /// A role within an `aclitem`.
    Grantee,
}

/// The catalog that the values of a built-in type refer to, and how they are printed. `None` for a type
/// that refers to no catalog.
pub fn reference_of(Oid(type_): Oid) -> Option<(Catalog, NameStyle)> {
    use NameStyle::{Grantee, Name, Signature};
    Some(match type_ {
        24 => (Catalog::PROC, Name),
        1033 => (Catalog::AUTHID, Grantee),
        2202 => (Catalog::PROC, Signature),
        2203 => (Catalog::OPERATOR, Name),
        2204 => (Catalog::OPERATOR, Signature),
        2205 => (Catalog::CLASS, Name),
        2206 => (Catalog::TYPE, Name),
        3734 => (Catalog::TS_CONFIG, Name),
        3769 => (Catalog::TS_DICT, Name),
        4089 => (Catalog::NAMESPACE, Name),
        4096 => (Catalog::AUTHID, Name),
        4191 => (Catalog::COLLATION, Name),
        6490 => (Catalog::DATABASE, Name),
        _ => return None,
    })
}

/// Prints the objects of one database.
pub struct ObjectNamer<'a> {
    pub catalogs: &'a TypeCatalogs,
    pub dialect: Dialect,
    pub encoding: Encoding,
}

/// For each name, the objects that the search path finds under it.
type Visible<'a> = HashMap<&'a [u8], Vec<&'a NamedObject>>;

impl ObjectNamer<'_> {
    /// The text for each object of `catalog`. `read` is called for a catalog that `self` does not have.
    pub fn names(
        &self,
        (catalog, style): (Catalog, NameStyle),
        read: impl FnOnce() -> NamedObjects,
    ) -> ObjectNames {
        let is = |other: Catalog| other.oid == catalog.oid;
        let needs_types = is(Catalog::TYPE) || style == NameStyle::Signature;
        let types = if needs_types { self.type_names() } else { HashMap::default() };
        let (mut texts, is_complete) = if is(Catalog::TYPE) {
            (types, true)
        } else if is(Catalog::NAMESPACE) {
            let schemas = self.catalogs.namespaces.iter();
            (schemas.map(|(oid, name)| (oid.0, self.quote(name))).collect(), true)
        } else {
            let objects = read();
            (self.texts(&objects.all, style, is(Catalog::OPERATOR), &types), objects.is_complete)
        };
        if style != NameStyle::Grantee && !is(Catalog::OPERATOR) {
            texts.insert(0, b"-".into());
        }
        let needs_schemas = !is(Catalog::AUTHID) && !is(Catalog::DATABASE);
        let mut lacking = self.catalogs.lacking.iter().copied().filter(|&name| {
            needs_schemas && name == Catalog::NAMESPACE.name
                || needs_types && name == Catalog::TYPE.name
        });
        ObjectNames { texts, lacking: lacking.next().or((!is_complete).then_some(catalog.name)) }
    }

    fn quote(&self, name: &[u8]) -> Vec<u8> {
        quote_identifier(name, self.dialect)
    }

    /// The objects that no other object with their name and arguments hides.
    fn visible<'o>(&self, objects: &'o [NamedObject]) -> Visible<'o> {
        let mut visible = Visible::default();
        for schema in SEARCH_PATH {
            let namespaces = &self.catalogs.namespaces;
            let namespace =
                namespaces.iter().find(|(_, name)| *name == schema).map(|(&oid, _)| oid);
            // A collation for the database's encoding hides one for every encoding.
            for encoding in [Some(self.encoding), None] {
                let is_here = |object: &&NamedObject| {
                    (Some(object.namespace), object.encoding) == (namespace, encoding)
                };
                for object in objects.iter().filter(is_here) {
                    let found = visible.entry(&object.name).or_default();
                    if found.iter().all(|earlier| earlier.arguments != object.arguments) {
                        found.push(object);
                    }
                }
            }
        }
        visible
    }

    fn texts(
        &self,
        objects: &[NamedObject],
        style: NameStyle,
        is_operator: bool,
        types: &HashMap<u32, Vec<u8>>,
    ) -> HashMap<u32, Vec<u8>> {
        let visible = self.visible(objects);
        let text = |object: &NamedObject| {
            let found = visible.get(&*object.name).map_or(&[][..], Vec::as_slice);
            // Without its arguments, a name must find only one object.
            let is_found = found.iter().any(|one| one.oid == object.oid)
                && (found.len() == 1 || style == NameStyle::Signature);
            let schema = self.catalogs.namespaces.get(&object.namespace).filter(|_| !is_found);
            let mut text =
                schema.map_or(Vec::new(), |schema| [self.quote(schema), b".".into()].concat());
            text.extend(match style {
                NameStyle::Grantee => quote_grantee(&object.name),
                _ if is_operator => object.name.clone(),
                _ => self.quote(&object.name),
            });
            if style == NameStyle::Signature {
                let name = |type_: &Oid| types.get(&type_.0).map_or(&b"NONE"[..], Vec::as_slice);
                let arguments: Vec<_> = object.arguments.iter().map(name).collect();
                text.extend([b"(", &*arguments.join(&b','), b")"].concat());
            }
            (object.oid.0, text)
        };
        objects.iter().map(text).collect()
    }

    /// The names that `format_type` gives.
    fn type_names(&self) -> HashMap<u32, Vec<u8>> {
        let rows = || self.catalogs.types.values();
        let objects: Vec<_> = rows()
            .map(|row| NamedObject::plain(row.named.oid, &row.named.name, row.typnamespace))
            .collect();
        let mut names = self.texts(&objects, NameStyle::Name, false, &HashMap::default());
        names.extend(rows().filter_map(|row| {
            Some((row.named.oid.0, built_in::standard_name(row.named.oid)?.into()))
        }));
        for element in rows().filter(|row| row.typarray.valid().is_some()) {
            let array = [&names[&element.named.oid.0], &b"[]"[..]].concat();
            names.insert(element.typarray.0, array);
        }
        names
    }
}
