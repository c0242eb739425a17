//! Every difference between versions and forks, as named questions. Nothing else compares version numbers.

use std::fmt;

/// Each supported major with its catalog version, the one number that tells them all apart.
const CATALOG_VERSIONS: [(u8, u32); 7] = [
    (12, 201_909_212),
    (13, 202_007_201),
    (14, 202_107_181),
    (15, 202_209_061),
    (16, 202_307_071),
    (17, 202_406_281),
    (18, 202_506_291),
];

/// The same for the zheap forks. The second has the number of the stock release.
const ZHEAP_CATALOG_VERSIONS: [(u8, u32); 2] = [(12, 201_905_221), (13, 202_007_201)];

/// What each major writes at the start of a WAL page. The forks write that of their base.
const WAL_MAGICS: [(u8, u16); 7] = [
    (12, 0xD101),
    (13, 0xD106),
    (14, 0xD10D),
    (15, 0xD110),
    (16, 0xD113),
    (17, 0xD116),
    (18, 0xD118),
];

/// The supported majors, for messages.
pub const SUPPORTED: &str = "PostgreSQL 12 to 18, and the zheap forks of 12 and 13";

/// The server that wrote a set of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    major: u8,
    catalog_version: u32,
    is_zheap: bool,
}

impl Dialect {
    /// Those that write this catalog version, a stock one first.
    pub fn with_catalog_version(catalog_version: u32) -> impl Iterator<Item = Self> {
        Self::all().filter(move |dialect| dialect.catalog_version == catalog_version)
    }

    /// From the text of a `PG_VERSION` file, and whether the cluster has undo.
    pub fn from_major(major: &str, has_undo: bool) -> Option<Self> {
        let of_major = Self::all().filter(|dialect| dialect.major.to_string() == major);
        of_major.min_by_key(|dialect| dialect.is_zheap != has_undo)
    }

    /// The stock release that writes it.
    pub fn from_wal_magic(magic: u16) -> Option<Self> {
        Self::all().find(|dialect| dialect.wal_magic() == magic)
    }

    /// The zheap fork of the same major, if there is one.
    pub fn forked(self) -> Option<Self> {
        Self::all().find(|dialect| dialect.major == self.major && dialect.is_zheap)
    }

    /// For display, and for finding an installation.
    pub fn majors() -> impl DoubleEndedIterator<Item = u8> + Clone {
        CATALOG_VERSIONS.into_iter().map(|(major, _)| major)
    }

    fn all() -> impl Iterator<Item = Self> {
        let dialect =
            |is_zheap| move |(major, catalog_version)| Self { major, catalog_version, is_zheap };
        CATALOG_VERSIONS
            .map(dialect(false))
            .into_iter()
            .chain(ZHEAP_CATALOG_VERSIONS.map(dialect(true)))
    }

    /// Whether it has undo, and with that more fields in checkpoints and prepared transactions.
    pub fn is_zheap(self) -> bool {
        self.is_zheap
    }

    /// For display only.
    pub fn major(self) -> u8 {
        self.major
    }

    /// The folder that this server keeps inside a tablespace.
    pub fn tablespace_folder(self) -> String {
        format!("PG_{}_{}", self.major, self.catalog_version)
    }

    // pg_control and the other small files

    pub fn control_has_float4_by_val(self) -> bool {
        self.major < 13
    }

    pub fn control_has_char_signedness(self) -> bool {
        self.major >= 18
    }

    pub fn checkpoint_has_wal_level(self) -> bool {
        self.major >= 17
    }

    pub fn filenode_map_capacity(self) -> usize {
        if self.major >= 16 { 64 } else { 62 }
    }

    pub fn transactions_list_dropped_statistics(self) -> bool {
        self.major >= 15
    }

    // Catalogs

    pub fn class_has_relallfrozen(self) -> bool {
        self.major >= 18
    }

    /// Its files are in `pg_stat` and `pg_stat_tmp`, which crash recovery must be able to empty.
    pub fn has_statistics_collector(self) -> bool {
        self.major < 15
    }

    /// Before 15, `pg_database` keeps its locale in two fixed columns and has `datlastsysoid`.
    pub fn database_has_locale_provider(self) -> bool {
        self.major >= 15
    }

    pub fn database_has_login_event(self) -> bool {
        self.major >= 17
    }

    /// The alignment of `aclitem`, and so of a catalog's privilege array.
    pub fn acl_alignment(self) -> usize {
        if self.major >= 16 { 8 } else { 4 }
    }

    /// From 16, `pg_attribute` has narrower columns, and `attstattarget` comes later.
    pub fn attribute_is_narrow(self) -> bool {
        self.major >= 16
    }

    pub fn attribute_has_cache_offset(self) -> bool {
        self.major < 18
    }

    pub fn attribute_has_storage_before_alignment(self) -> bool {
        self.major < 14
    }

    pub fn attribute_has_nullable_statistics_target(self) -> bool {
        self.major >= 17
    }

    pub fn type_has_subscript_handler(self) -> bool {
        self.major >= 14
    }

    pub fn not_null_may_be_invalid(self) -> bool {
        self.major >= 18
    }

    pub fn can_detach_concurrently(self) -> bool {
        self.major >= 14
    }

    pub fn has_multiranges(self) -> bool {
        self.major >= 14
    }

    pub fn index_has_nulls_not_distinct(self) -> bool {
        self.major >= 15
    }

    // Indexes and their builds

    pub fn has_btree_deduplication(self) -> bool {
        self.major >= 13
    }

    /// Before, the same field of the metapage is the oldest xid of a deleted page.
    pub fn btree_meta_counts_deleted_pages(self) -> bool {
        self.major >= 14
    }

    /// Whether `reltuples` is -1 until a table is first vacuumed or analysed.
    pub fn marks_uncounted_tables(self) -> bool {
        self.major >= 14
    }

    /// Whether the planner's guess at the rows of such a table allows for its fillfactor.
    pub fn plans_with_fillfactor(self) -> bool {
        self.major >= 17
    }

    // Values

    pub fn has_infinite_intervals(self) -> bool {
        self.major >= 17
    }

    /// Before, a `"char"` beyond ASCII prints as its byte.
    pub fn prints_high_chars_in_octal(self) -> bool {
        self.major >= 15
    }

    // WAL

    pub fn wal_magic(self) -> u16 {
        let own = WAL_MAGICS.into_iter().find(|&(major, _)| major == self.major);
        own.expect("every major has one").1
    }

    /// Before, an image is either plain or pglz, and the flag for replay has another bit.
    pub fn images_name_their_compression(self) -> bool {
        self.major >= 15
    }

    /// Whether Heap2 has PRUNE and VACUUM in place of CLEAN and CLEANUP_INFO.
    pub fn logs_pruning_apart_from_vacuum(self) -> bool {
        self.major >= 14
    }

    pub fn logs_pruning_with_freezing(self) -> bool {
        self.major >= 17
    }

    pub fn logs_freeze_plans(self) -> bool {
        self.major >= 16
    }

    /// Whether a record that can conflict with a standby's queries has `isCatalogRel`.
    pub fn conflicts_mark_catalogs(self) -> bool {
        self.major >= 16
    }

    pub fn inplace_updates_carry_invalidations(self) -> bool {
        self.major >= 18
    }

    /// Whether a btree's DELETE can shorten posting lists too, and has its lists in the block's data.
    pub fn btree_deletes_from_posting_lists(self) -> bool {
        self.major >= 14
    }

    pub fn deleted_btree_pages_have_full_xids(self) -> bool {
        self.major >= 14
    }

    pub fn drops_a_database_in_one_record(self) -> bool {
        self.major >= 13
    }

    pub fn can_copy_a_database_through_wal(self) -> bool {
        self.major >= 15
    }

    pub fn slru_pages_have_wide_numbers(self) -> bool {
        self.major >= 17
    }

    pub fn statistics_have_wide_object_ids(self) -> bool {
        self.major >= 18
    }

    // VACUUM, and what holds it back

    pub fn slots_can_be_invalidated(self) -> bool {
        self.major >= 13 && !self.is_zheap
    }

    pub fn slots_say_why_they_were_invalidated(self) -> bool {
        self.major >= 16
    }

    pub fn vacuum_may_bypass_indexes(self) -> bool {
        self.major >= 14
    }

    // The server's own figures

    /// Whether pgstattuple gives a page's whole gap, without setting a line pointer aside.
    pub fn reports_exact_free_space(self) -> bool {
        self.major >= 18
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL {}{}", self.major, if self.is_zheap { " (zheap)" } else { "" })
    }
}
