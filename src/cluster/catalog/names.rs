//! The system catalogs that pgstrata reads. Their OIDs are the same in every version.

use crate::base::types::Oid;

/// A system catalog. Its OID is also its filenode, until the catalog is rewritten.
#[derive(Clone, Copy)]
pub struct Catalog {
    pub name: &'static str,
    pub oid: Oid,
    /// The name and the OID of an index with an entry for every row. The entries show which pages
    /// the catalog must have.
    pub(super) index: (&'static str, Oid),
}

const fn catalog(name: &'static str, oid: u32, index: &'static str, index_oid: u32) -> Catalog {
    Catalog { name, oid: Oid(oid), index: (index, Oid(index_oid)) }
}

impl Catalog {
    pub const TABLESPACE: Self = catalog("pg_tablespace", 1213, "pg_tablespace_oid_index", 2697);
    pub const TYPE: Self = catalog("pg_type", 1247, "pg_type_oid_index", 2703);
    pub const ATTRIBUTE: Self =
        catalog("pg_attribute", 1249, "pg_attribute_relid_attnum_index", 2659);
    pub const CLASS: Self = catalog("pg_class", 1259, "pg_class_oid_index", 2662);
    pub const PROC: Self = catalog("pg_proc", 1255, "pg_proc_oid_index", 2690);
    pub const AUTHID: Self = catalog("pg_authid", 1260, "pg_authid_oid_index", 2677);
    pub const DATABASE: Self = catalog("pg_database", 1262, "pg_database_oid_index", 2672);
    pub const AM: Self = catalog("pg_am", 2601, "pg_am_oid_index", 2652);
    pub const AMPROC: Self = catalog("pg_amproc", 2603, "pg_amproc_oid_index", 2757);
    pub const DEPEND: Self = catalog("pg_depend", 2608, "pg_depend_depender_index", 2673);
    pub const INDEX: Self = catalog("pg_index", 2610, "pg_index_indexrelid_index", 2679);
    pub const INHERITS: Self = catalog("pg_inherits", 2611, "pg_inherits_relid_seqno_index", 2680);
    pub const NAMESPACE: Self = catalog("pg_namespace", 2615, "pg_namespace_oid_index", 2685);
    pub const OPCLASS: Self = catalog("pg_opclass", 2616, "pg_opclass_oid_index", 2687);
    pub const OPERATOR: Self = catalog("pg_operator", 2617, "pg_operator_oid_index", 2688);
    pub const EXTENSION: Self = catalog("pg_extension", 3079, "pg_extension_oid_index", 3080);
    pub const COLLATION: Self = catalog("pg_collation", 3456, "pg_collation_oid_index", 3085);
    pub const ENUM: Self = catalog("pg_enum", 3501, "pg_enum_oid_index", 3502);
    pub const RANGE: Self = catalog("pg_range", 3541, "pg_range_rngtypid_index", 3542);
    pub const TS_DICT: Self = catalog("pg_ts_dict", 3600, "pg_ts_dict_oid_index", 3605);
    pub const TS_CONFIG: Self = catalog("pg_ts_config", 3602, "pg_ts_config_oid_index", 3712);

    /// The catalogs in each database that are read only for the names in values.
    pub const FOR_NAMES: [Self; 6] = [
        Self::PROC,
        Self::OPERATOR,
        Self::EXTENSION,
        Self::COLLATION,
        Self::TS_DICT,
        Self::TS_CONFIG,
    ];

    /// The catalogs that each database has its own copy of.
    pub const IN_DATABASE: [Self; 18] = [
        Self::CLASS,
        Self::ATTRIBUTE,
        Self::TYPE,
        Self::AM,
        Self::AMPROC,
        Self::DEPEND,
        Self::INDEX,
        Self::INHERITS,
        Self::NAMESPACE,
        Self::OPCLASS,
        Self::COLLATION,
        Self::ENUM,
        Self::RANGE,
        Self::PROC,
        Self::OPERATOR,
        Self::EXTENSION,
        Self::TS_DICT,
        Self::TS_CONFIG,
    ];
}
