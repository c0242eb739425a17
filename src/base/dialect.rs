//! Every difference between major versions and the zheap forks, as a named question. No other
//! module compares version numbers.

use std::fmt;

/// Each supported major version with its `CATALOG_VERSION_NO`, which differs in every major
/// version.
const CATALOG_VERSIONS: [(u8, u32); 8] = [
    (12, 201_909_212),
    (13, 202_007_201),
    (14, 202_107_181),
    (15, 202_209_061),
    (16, 202_307_071),
    (17, 202_406_281),
    (18, 202_506_291),
    (19, 202_610_061),
];

/// The major version and catalog version of each zheap fork. The fork of 13 has the same catalog
/// version as stock PostgreSQL 13.
const ZHEAP_CATALOG_VERSIONS: [(u8, u32); 2] = [(12, 201_905_221), (13, 202_007_201)];

/// The `XLOG_PAGE_MAGIC` of each major version. A zheap fork uses that of its major version.
const WAL_MAGICS: [(u8, u16); 8] = [
    (12, 0xD101),
    (13, 0xD106),
    (14, 0xD10D),
    (15, 0xD110),
    (16, 0xD113),
    (17, 0xD116),
    (18, 0xD118),
    (19, 0xD122),
];

/// The supported versions in words, for messages.
pub const SUPPORTED: &str = "PostgreSQL 12 to 19, and the zheap forks of 12 and 13";

/// The kind of server that wrote a set of files: its major version, and whether it is a zheap fork.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    major: u8,
    catalog_version: u32,
    is_zheap: bool,
}

impl Dialect {
    /// The dialects that write this catalog version. Stock PostgreSQL comes before a zheap fork.
    pub fn with_catalog_version(catalog_version: u32) -> impl Iterator<Item = Self> {
        Self::all().filter(move |dialect| dialect.catalog_version == catalog_version)
    }

    /// The dialect for the text of a `PG_VERSION` file, or `None` if that version is not supported.
    /// `has_undo` chooses the zheap fork, if the version has one.
    pub fn from_major(major: &str, has_undo: bool) -> Option<Self> {
        let of_major = Self::all().filter(|dialect| dialect.major.to_string() == major);
        of_major.min_by_key(|dialect| dialect.is_zheap != has_undo)
    }

    /// The stock release whose WAL pages start with `magic`, if it is supported.
    pub fn from_wal_magic(magic: u16) -> Option<Self> {
        Self::all().find(|dialect| dialect.wal_magic() == magic)
    }

    /// The zheap fork of the same major version, if there is one.
    pub fn zheap_fork(self) -> Option<Self> {
        Self::all().find(|dialect| dialect.major == self.major && dialect.is_zheap)
    }

    /// The supported major versions, oldest first. Use them only for display and to find an
    /// installation.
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

    /// Whether the server is a zheap fork. A fork has undo logs, and more fields in its checkpoints
    /// and prepared transactions.
    pub fn is_zheap(self) -> bool {
        self.is_zheap
    }

    /// The major version, for display only. To depend on a version, add a named question here.
    pub fn major(self) -> u8 {
        self.major
    }

    /// The folder that this server creates in a tablespace (`TABLESPACE_VERSION_DIRECTORY`).
    pub fn tablespace_folder(self) -> String {
        format!("PG_{}_{}", self.major, self.catalog_version)
    }

    // pg_control and the other small files

    /// `CATALOG_VERSION_NO`.
    pub fn catalog_version(self) -> u32 {
        self.catalog_version
    }

    /// `PG_CONTROL_VERSION`.
    pub fn control_version(self) -> u32 {
        match self.major {
            ..=12 => 1201,
            13..=16 => 1300,
            17 => 1700,
            18 => 1800,
            19.. => 1905,
        }
    }

    /// Whether `pg_control` has `float4ByVal`.
    pub fn control_has_float4_by_val(self) -> bool {
        self.major < 13
    }

    /// Whether `pg_control` has `default_char_signedness`.
    pub fn control_has_char_signedness(self) -> bool {
        self.major >= 18
    }

    /// Whether `pg_control` has `slru_pages_per_segment`.
    pub fn control_has_slru_segment_size(self) -> bool {
        self.major >= 19
    }

    /// Whether `pg_control` has `data_checksum_version_init`.
    pub fn control_has_initial_checksum_version(self) -> bool {
        self.major >= 19
    }

    /// Whether the `CheckPoint` struct has `wal_level`.
    pub fn checkpoint_has_wal_level(self) -> bool {
        self.major >= 17
    }

    /// Whether the `CheckPoint` struct has `logicalDecodingEnabled`.
    pub fn checkpoint_has_logical_decoding(self) -> bool {
        self.major >= 19
    }

    /// Whether `MultiXactOffset` has 64 bits. The offsets then never wrap around, and the files in
    /// `pg_multixact/members` have longer names.
    pub fn has_wide_multixact_offsets(self) -> bool {
        self.major >= 19
    }

    /// The number of entries in `pg_filenode.map`, used or not.
    pub fn filenode_map_capacity(self) -> usize {
        if self.major >= 16 { 64 } else { 62 }
    }

    /// Whether the state of a prepared transaction lists the statistics to drop when it ends.
    pub fn transactions_list_dropped_statistics(self) -> bool {
        self.major >= 15
    }

    // Catalogs

    /// Whether `pg_class` has `relallfrozen`.
    pub fn class_has_relallfrozen(self) -> bool {
        self.major >= 18
    }

    /// Whether the server has a statistics collector process. The collector keeps files in
    /// `pg_stat` and `pg_stat_tmp`, and crash recovery must be able to empty both folders.
    pub fn has_statistics_collector(self) -> bool {
        self.major < 15
    }

    /// Whether `pg_database` has `datlocprovider`. Older versions have `datlastsysoid`, and keep
    /// the locale in two columns of fixed length.
    pub fn database_has_locale_provider(self) -> bool {
        self.major >= 15
    }

    /// Whether `pg_database` and `pg_collation` have a column for ICU rules.
    pub fn has_icu_rules(self) -> bool {
        self.major >= 16
    }

    /// Whether ICU rules can set a collation's strength. Older versions always use the tertiary.
    pub fn icu_rules_may_set_strength(self) -> bool {
        self.major >= 19
    }

    /// Whether `pg_database` has `dathasloginevt`.
    pub fn database_has_login_event(self) -> bool {
        self.major >= 17
    }

    /// The alignment of `aclitem` in bytes, which is also that of a catalog's array of privileges.
    pub fn acl_alignment(self) -> usize {
        if self.major >= 16 { 8 } else { 4 }
    }

    /// Whether `pg_attribute` has `int2` in place of some `int4` columns, with `attstattarget`
    /// later in the row.
    pub fn attribute_is_narrow(self) -> bool {
        self.major >= 16
    }

    /// Whether `pg_attribute` has `attcacheoff`.
    pub fn attribute_has_cache_offset(self) -> bool {
        self.major < 18
    }

    /// Whether `attstorage` comes before `attalign` in `pg_attribute`.
    pub fn attribute_has_storage_before_alignment(self) -> bool {
        self.major < 14
    }

    /// Whether `attstattarget` can be NULL, which puts it after the fixed part of `pg_attribute`.
    pub fn attribute_has_nullable_statistics_target(self) -> bool {
        self.major >= 17
    }

    /// Whether `pg_type` has `typsubscript`.
    pub fn type_has_subscript_handler(self) -> bool {
        self.major >= 14
    }

    /// Whether a `NOT NULL` constraint can be `NOT VALID`, so that the column may still hold NULLs.
    pub fn not_null_may_be_invalid(self) -> bool {
        self.major >= 18
    }

    /// Whether a constraint can be `NOT ENFORCED`, and `pg_constraint` has `conenforced`.
    pub fn constraints_may_be_unenforced(self) -> bool {
        self.major >= 18
    }

    /// Whether `pg_trigger` has `tgparentid`.
    pub fn triggers_have_parents(self) -> bool {
        self.major >= 13 && !self.is_zheap()
    }

    /// Whether `DETACH PARTITION CONCURRENTLY` exists, and `pg_inherits` has `inhdetachpending`.
    pub fn can_detach_concurrently(self) -> bool {
        self.major >= 14
    }

    /// Whether multirange types exist, and `pg_range` has `rngmultitypid`.
    pub fn has_multiranges(self) -> bool {
        self.major >= 14
    }

    /// Whether `pg_index` has `indnullsnotdistinct`.
    pub fn index_has_nulls_not_distinct(self) -> bool {
        self.major >= 15
    }

    // Indexes and their builds

    /// Whether a btree can merge entries with equal keys into posting lists.
    pub fn has_btree_deduplication(self) -> bool {
        self.major >= 13
    }

    /// Whether a btree's metapage has `btm_last_cleanup_num_delpages`. In older versions, the same
    /// bytes hold the oldest xid of any deleted page.
    pub fn btree_meta_counts_deleted_pages(self) -> bool {
        self.major >= 14
    }

    /// Whether `reltuples` is -1 until a table is first vacuumed or analysed.
    pub fn marks_uncounted_tables(self) -> bool {
        self.major >= 14
    }

    /// Whether the planner allows for the fillfactor when it estimates the rows of a table that was
    /// never vacuumed or analysed.
    pub fn plans_with_fillfactor(self) -> bool {
        self.major >= 17
    }

    // Values

    /// Whether an `interval` can be `infinity` or `-infinity`.
    pub fn has_infinite_intervals(self) -> bool {
        self.major >= 17
    }

    /// Whether a `"char"` above 127 prints as `\ooo`. Older versions print the byte itself.
    pub fn prints_high_chars_in_octal(self) -> bool {
        self.major >= 15
    }

    /// Whether `jsonpath` has the method `datetime()`, which moved the numbers of the later items.
    pub fn jsonpath_has_datetime(self) -> bool {
        self.major >= 13
    }

    /// Whether `jsonpath` prints a number in parentheses if a step follows it.
    pub fn jsonpath_wraps_numbers(self) -> bool {
        self.major >= 15
    }

    /// Whether `pg_ndistinct` and `pg_dependencies` print as JSON arrays.
    pub fn prints_statistics_as_json(self) -> bool {
        self.major >= 19
    }

    /// Whether a name needs quotes in this version, although it needed none in PostgreSQL 12.
    pub fn has_added_key_word(self, name: &[u8]) -> bool {
        match name {
            b"normalize" => self.major >= 13,
            b"json_array" | b"json_arrayagg" | b"json_object" | b"json_objectagg"
            | b"system_user" => self.major >= 16,
            b"json" | b"json_exists" | b"json_query" | b"json_scalar" | b"json_serialize"
            | b"json_table" | b"json_value" | b"merge_action" => self.major >= 17,
            _ => false,
        }
    }

    /// Whether a `pg_lsn` prints with all eight digits after the slash, as in `0/016B3748`.
    pub fn prints_lsns_with_leading_zeros(self) -> bool {
        self.major >= 19
    }

    // WAL

    /// The `XLOG_PAGE_MAGIC` that this server writes at the start of each WAL page.
    pub fn wal_magic(self) -> u16 {
        let entry = WAL_MAGICS.into_iter().find(|&(major, _)| major == self.major);
        entry.expect("every major version has a WAL magic number").1
    }

    /// Whether `bimg_info` of a full-page image has a bit for each compression method. Older
    /// versions have only pglz, and use a different bit for `BKPIMAGE_APPLY`.
    pub fn images_name_their_compression(self) -> bool {
        self.major >= 15
    }

    /// Whether the Heap2 resource manager has PRUNE and VACUUM records, in place of CLEAN and
    /// CLEANUP_INFO.
    pub fn logs_pruning_apart_from_vacuum(self) -> bool {
        self.major >= 14
    }

    /// Whether one record, `xl_heap_prune`, covers pruning, vacuuming and freezing.
    pub fn logs_pruning_with_freezing(self) -> bool {
        self.major >= 17
    }

    /// Whether `xl_heap_prune` also sets the visibility map, so that there is no VISIBLE record. Its
    /// flags then have 16 bits.
    pub fn logs_visibility_with_pruning(self) -> bool {
        self.major >= 19
    }

    /// Whether a WAL page header can have `XLP_BKP_REMOVABLE`. Newer versions use that bit for
    /// `XLP_FIRST_IS_OVERWRITE_CONTRECORD`.
    pub fn wal_pages_mark_removable_images(self) -> bool {
        self.major < 19
    }

    /// Whether compacting a page orders its items by their line pointers. Older versions keep the
    /// order that the items have.
    pub fn compacts_in_line_pointer_order(self) -> bool {
        self.major >= 14
    }

    /// Whether pruning removes the unused line pointers at the end of a page's array.
    pub fn pruning_drops_unused_line_pointers(self) -> bool {
        self.major >= 15
    }

    /// Whether the name of a file in `pg_twophase` starts with the xid's epoch.
    pub fn names_two_phase_files_with_epoch(self) -> bool {
        self.major >= 17
    }

    /// Whether a freeze record groups tuples by freeze plan, instead of describing each tuple.
    pub fn logs_freeze_plans(self) -> bool {
        self.major >= 16
    }

    /// Whether a record that can conflict with a standby's queries has `isCatalogRel`.
    pub fn conflicts_mark_catalogs(self) -> bool {
        self.major >= 16
    }

    /// Whether `xl_heap_inplace` holds cache invalidation messages.
    pub fn inplace_updates_carry_invalidations(self) -> bool {
        self.major >= 18
    }

    /// Whether `xl_btree_delete` keeps its arrays in the block's data, and not in the main data.
    pub fn btree_delete_has_block_data(self) -> bool {
        self.major >= 13
    }

    /// Whether `xl_btree_delete` can also shorten posting lists.
    pub fn btree_deletes_from_posting_lists(self) -> bool {
        self.major >= 14
    }

    /// Whether a deleted btree page, and the WAL records about it, hold a 64-bit xid.
    pub fn deleted_btree_pages_have_full_xids(self) -> bool {
        self.major >= 14
    }

    /// Whether the WAL records about a deleted GiST page hold a 64-bit xid. The zheap fork of 12
    /// comes from a beta in which they did not.
    pub fn deleted_gist_pages_have_full_xids(self) -> bool {
        self.major >= 13 || !self.is_zheap
    }

    /// Whether VACUUM sets `F_TUPLES_DELETED` on a GiST leaf that loses tuples.
    pub fn gist_marks_vacuumed_leaves(self) -> bool {
        self.major < 19
    }

    /// Whether `DROP DATABASE` writes one record for all tablespaces, instead of one for each.
    pub fn drops_a_database_in_one_record(self) -> bool {
        self.major >= 13
    }

    /// The bytes that `palloc` adds to each allocation.
    pub fn memory_chunk_header_len(self) -> u64 {
        if self.major >= 16 { 8 } else { 16 }
    }

    /// Whether CREATE INDEX can use parallel workers for a GIN index.
    pub fn builds_gin_in_parallel(self) -> bool {
        self.major >= 18
    }

    /// Whether a GiST build that sorts its keys lets the operator class divide them into pages. Before,
    /// it filled each page up to the fillfactor.
    pub fn splits_sorted_gist_pages(self) -> bool {
        self.major >= 15
    }

    /// Whether a BRIN build summarises the ranges after the table's last row.
    pub fn summarizes_empty_tail(self) -> bool {
        self.major >= 17
    }

    /// Whether `CREATE DATABASE` has the strategy `WAL_LOG`.
    pub fn can_copy_a_database_through_wal(self) -> bool {
        self.major >= 15
    }

    /// Whether WAL records number the pages of `pg_xact` and the other SLRUs with 64 bits.
    pub fn slru_pages_have_wide_numbers(self) -> bool {
        self.major >= 17
    }

    /// Whether `xl_xact_stats_item` identifies an object with 64 bits.
    pub fn statistics_have_wide_object_ids(self) -> bool {
        self.major >= 18
    }

    /// Whether the server can summarise its WAL for incremental backups, in `pg_wal/summaries`.
    pub fn summarizes_wal(self) -> bool {
        self.major >= 17
    }

    /// The default of `checkpoint_completion_target`.
    pub fn default_checkpoint_completion_target(self) -> f64 {
        if self.major >= 14 { 0.9 } else { 0.5 }
    }

    /// The setting that keeps old WAL for standbys that have no slot.
    pub fn wal_keep_setting(self) -> &'static str {
        if self.major >= 13 && !self.is_zheap { "wal_keep_size" } else { "wal_keep_segments" }
    }

    // VACUUM, and what holds it back

    /// Whether the server can invalidate a replication slot, as for `max_slot_wal_keep_size`.
    pub fn slots_can_be_invalidated(self) -> bool {
        self.major >= 13 && !self.is_zheap
    }

    /// Whether a slot's state file holds the cause of an invalidation, instead of its LSN.
    pub fn slots_say_why_they_were_invalidated(self) -> bool {
        self.major >= 16
    }

    /// Whether VACUUM skips the indexes when few pages have dead line pointers.
    pub fn vacuum_may_bypass_indexes(self) -> bool {
        self.major >= 14
    }

    /// Whether an update of a column that only BRIN indexes use can be HOT.
    pub fn allows_hot_with_brin(self) -> bool {
        self.major >= 16
    }

    /// Whether the server has `REPACK`, which rewrites a table as VACUUM FULL does, and can do so
    /// while the table is in use.
    pub fn has_repack(self) -> bool {
        self.major >= 19
    }

    /// Whether the server keeps the slot `pg_conflict_detection` for subscriptions that have
    /// `retain_dead_tuples`.
    pub fn has_conflict_detection_slot(self) -> bool {
        self.major >= 19
    }

    // Figures that extensions report

    /// Whether pgstattuple counts all the space between `pd_lower` and `pd_upper` as free. Older
    /// versions subtract one line pointer.
    pub fn reports_exact_free_space(self) -> bool {
        self.major >= 18
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL {}{}", self.major, if self.is_zheap { " (zheap)" } else { "" })
    }
}
