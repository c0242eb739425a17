//! The rows of the catalogs that name relations and locate their files. Each is read only as far as
//! the last column that pgstrata needs.

use crate::{
    base::{
        dialect::Dialect,
        finding::{Defect, defect},
        types::Oid,
    },
    cluster::{IndexCleanup, Persistence, RelationKind, Statistics, TableOptions},
    datadir::is_on,
    datum::{Columns, TypeStorage, array::Array},
};

/// A row of a system catalog that can be read from a heap tuple.
pub trait CatalogRow: Sized {
    /// The row's primary key, which all its versions share.
    type Key: Ord + Copy;

    /// Reads the row from the first column on, in the layout of this server version.
    fn read(columns: &mut Columns, dialect: Dialect) -> Result<Self, Defect>;

    fn key(&self) -> Self::Key;
}

/// The OID and the name that start a row of `pg_namespace`, `pg_tablespace` and other catalogs.
pub struct NamedRow {
    pub oid: Oid,
    pub name: Vec<u8>,
}

impl CatalogRow for NamedRow {
    type Key = Oid;

    fn read(c: &mut Columns, _: Dialect) -> Result<Self, Defect> {
        Ok(Self { oid: c.fixed("oid")?, name: c.name("name")?.to_vec() })
    }

    fn key(&self) -> Oid {
        self.oid
    }
}

/// A row of `pg_am`: an access method.
pub struct AmRow {
    pub named: NamedRow,
    pub amhandler: Oid,
}

impl CatalogRow for AmRow {
    type Key = Oid;

    fn read(c: &mut Columns, dialect: Dialect) -> Result<Self, Defect> {
        Ok(Self { named: NamedRow::read(c, dialect)?, amhandler: c.fixed("amhandler")? })
    }

    fn key(&self) -> Oid {
        self.named.oid
    }
}

/// A row of `pg_class`.
#[derive(Clone)]
pub struct ClassRow {
    pub oid: Oid,
    pub relname: Vec<u8>,
    pub relnamespace: Oid,
    pub relam: Oid,
    /// Zero for a mapped catalog, whose filenode is in `pg_filenode.map`.
    pub relfilenode: Oid,
    /// Zero for the database's default tablespace.
    pub reltablespace: Oid,
    pub statistics: Statistics,
    pub reltoastrelid: Oid,
    pub relisshared: bool,
    pub relpersistence: Persistence,
    pub relkind: RelationKind,
    pub relnatts: u16,
    /// `d` for the primary key, `i` for a chosen index, `f` for the whole row, or `n` for nothing.
    pub relreplident: u8,
    pub relispartition: bool,
    /// For the new table that a rewrite builds, the OID of the table that it will replace.
    pub relrewrite: Oid,
    /// The storage parameters, each as `name=value`.
    pub reloptions: Vec<Vec<u8>>,
}

impl CatalogRow for ClassRow {
    type Key = Oid;

    fn read(c: &mut Columns, dialect: Dialect) -> Result<Self, Defect> {
        let (oid, relname) = (c.fixed("oid")?, c.name("relname")?.to_vec());
        let relnamespace = c.fixed("relnamespace")?;
        c.skip::<Oid>(&["reltype", "reloftype", "relowner"])?;
        let (relam, relfilenode) = (c.fixed("relam")?, c.fixed("relfilenode")?);
        let reltablespace = c.fixed("reltablespace")?;
        let (relpages, reltuples) = (c.fixed("relpages")?, c.fixed("reltuples")?);
        c.fixed::<i32>("relallvisible")?;
        if dialect.class_has_relallfrozen() {
            c.fixed::<i32>("relallfrozen")?;
        }
        let reltoastrelid = c.fixed("reltoastrelid")?;
        c.fixed::<bool>("relhasindex")?;
        let relisshared = c.fixed("relisshared")?;
        let relpersistence = letter(c, "relpersistence", Persistence::from_relpersistence)?;
        let relkind = letter(c, "relkind", RelationKind::from_relkind)?;
        let relnatts = c.fixed("relnatts")?;
        c.fixed::<i16>("relchecks")?;
        c.skip::<bool>(&["relhasrules", "relhastriggers", "relhassubclass", "relrowsecurity"])?;
        c.skip::<u8>(&["relforcerowsecurity", "relispopulated"])?;
        let (relreplident, relispartition) = (c.fixed("relreplident")?, c.fixed("relispartition")?);
        let relrewrite = c.fixed("relrewrite")?;
        let (relfrozenxid, relminmxid) = (c.fixed("relfrozenxid")?, c.fixed("relminmxid")?);
        let statistics = Statistics { relpages, reltuples, relfrozenxid, relminmxid };
        c.varlena("relacl", dialect.acl_alignment())?;
        let reloptions = c.varlena("reloptions", 4)?.map(|options| {
            let texts = options.inline()?;
            Ok(Array::read(&texts)?
                .values(TypeStorage::varlena(4))?
                .into_iter()
                .map(Vec::from)
                .collect())
        });
        Ok(Self {
            oid,
            relname,
            relnamespace,
            relam,
            relfilenode,
            reltablespace,
            statistics,
            reltoastrelid,
            relisshared,
            relpersistence,
            relkind,
            relnatts,
            relreplident,
            relispartition,
            relrewrite,
            reloptions: reloptions.transpose()?.unwrap_or_default(),
        })
    }

    fn key(&self) -> Oid {
        self.oid
    }
}

impl ClassRow {
    /// A row for a relation whose real row is lost. Its `relfilenode` is zero, so its file is
    /// looked for in the filenode map, and then under its OID.
    pub fn substitute(
        oid: Oid,
        relname: Vec<u8>,
        relnamespace: Oid,
        relkind: RelationKind,
        relnatts: u16,
    ) -> Self {
        Self {
            oid,
            relname,
            relnamespace,
            relam: Oid::default(),
            relfilenode: Oid::default(),
            reltablespace: Oid::default(),
            statistics: Statistics::default(),
            reltoastrelid: Oid::default(),
            relisshared: false,
            relpersistence: Persistence::Permanent,
            relkind,
            relnatts,
            relreplident: b'n',
            relispartition: false,
            relrewrite: Oid::default(),
            reloptions: Vec::new(),
        }
    }

    /// A storage parameter, if it is set.
    pub(super) fn option(&self, name: &str) -> Option<&str> {
        let mut options = self.reloptions.iter().filter_map(|option| str::from_utf8(option).ok());
        options.find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
    }

    /// A boolean storage parameter, if it is set.
    pub(super) fn flag(&self, name: &str) -> Option<bool> {
        self.option(name).map(is_on)
    }

    /// A table's storage parameters other than fillfactor, with defaults for those that are not
    /// set.
    pub fn table_options(&self) -> TableOptions {
        TableOptions {
            toast_tuple_target: self
                .option("toast_tuple_target")
                .and_then(|len| len.trim().parse().ok()),
            vacuum_truncate: self.flag("vacuum_truncate"),
            vacuum_index_cleanup: match self.option("vacuum_index_cleanup") {
                Some(value) if value.eq_ignore_ascii_case("auto") => IndexCleanup::Auto,
                Some(value) if is_on(value) => IndexCleanup::On,
                Some(_) => IndexCleanup::Off,
                None => IndexCleanup::Auto,
            },
            user_catalog_table: self.flag("user_catalog_table").unwrap_or(false),
        }
    }

    /// The fillfactor in percent, if it is set. The catalog keeps the text as it was typed, and the
    /// server rounds it.
    pub fn fillfactor(&self) -> Option<u8> {
        let percent = self.option("fillfactor")?.trim().parse::<f32>().ok()?.round_ties_even();
        (10.0..=100.0).contains(&percent).then_some(percent as u8)
    }
}

/// Reads a `"char"` column, and decodes it with `meaning`. An unknown letter is a defect.
pub fn letter<T>(
    c: &mut Columns,
    name: &'static str,
    meaning: fn(u8) -> Option<T>,
) -> Result<T, Defect> {
    let letter = c.fixed(name)?;
    meaning(letter).ok_or_else(|| defect!(ValueInvalid, "{name} {letter:#04x} is unknown"))
}

/// Reads a `typalign` or `attalign` column as an alignment in bytes.
pub fn alignment(c: &mut Columns, name: &'static str) -> Result<usize, Defect> {
    letter(c, name, |letter| Some(1 << b"csid".iter().position(|&known| known == letter)?))
}

/// A row of `pg_inherits`: a partition or a child table, with its parent.
pub struct InheritsRow {
    pub inhrelid: Oid,
    pub inhparent: Oid,
    /// True during `DETACH PARTITION CONCURRENTLY`. Queries on the parent leave such a partition
    /// out.
    pub inhdetachpending: bool,
}

impl CatalogRow for InheritsRow {
    type Key = (Oid, Oid);

    fn read(c: &mut Columns, dialect: Dialect) -> Result<Self, Defect> {
        let (inhrelid, inhparent) = (c.fixed("inhrelid")?, c.fixed("inhparent")?);
        c.fixed::<i32>("inhseqno")?;
        let inhdetachpending = dialect.can_detach_concurrently() && c.fixed("inhdetachpending")?;
        Ok(Self { inhrelid, inhparent, inhdetachpending })
    }

    fn key(&self) -> (Oid, Oid) {
        (self.inhrelid, self.inhparent)
    }
}
