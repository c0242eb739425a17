//! The types of well-known extensions. A type is known by its extension and its name together.

use super::{ExtensionCodec, Scalar, Type, TypeForm, TypeStorage};

const ISN: TypeStorage = TypeStorage { len: 8, alignment: 8, by_value: true };
const INT_ALIGNED: TypeStorage = TypeStorage::varlena(4);
const DOUBLE_ALIGNED: TypeStorage = TypeStorage::varlena(8);

/// An extension, the names of some of its types, and how their values are stored and printed. Without a
/// codec, a value is plain text.
#[rustfmt::skip]
const TYPES: &[(&str, &[&str], TypeStorage, Option<ExtensionCodec>)] = {
    use ExtensionCodec::*;
    &[
        ("citext", &["citext"], INT_ALIGNED, None),
        ("cube", &["cube"], DOUBLE_ALIGNED, Some(Cube)),
        ("hstore", &["hstore"], INT_ALIGNED, Some(Hstore)),
        ("isn", &["ean13", "isbn13", "ismn13", "issn13"], ISN, Some(Ean13)),
        ("isn", &["isbn", "ismn", "issn", "upc"], ISN, Some(ShortIsn)),
        ("ltree", &["ltree"], INT_ALIGNED, Some(Ltree)),
        ("ltree", &["lquery"], INT_ALIGNED, Some(Lquery)),
        ("ltree", &["ltxtquery"], INT_ALIGNED, Some(Ltxtquery)),
        ("postgis", &["geometry", "geography"], DOUBLE_ALIGNED, Some(Postgis)),
        ("seg", &["seg"], TypeStorage { len: 12, alignment: 4, by_value: false }, Some(Seg)),
        ("vector", &["vector"], INT_ALIGNED, Some(Vector)),
        ("vector", &["halfvec"], INT_ALIGNED, Some(Halfvec)),
        ("vector", &["sparsevec"], INT_ALIGNED, Some(Sparsevec)),
    ]
};

/// Every type that pgstrata knows of an extension. None has a schema.
pub fn all() -> impl Iterator<Item = Type> {
    TYPES.iter().flat_map(|&(extension, names, storage, codec)| {
        names.iter().map(move |&name| Type {
            schema: None,
            name: name.into(),
            extension: Some(extension.into()),
            storage,
            form: codec.map_or(TypeForm::Scalar(Scalar::Text), TypeForm::Extension),
        })
    })
}

/// How to print a type that belongs to `extension`. `None` if pgstrata does not know the type.
pub fn form_of(extension: &str, name: &str) -> Option<TypeForm> {
    all()
        .find(|type_| type_.extension.as_deref() == Some(extension) && type_.name == name)
        .map(|type_| type_.form)
}
