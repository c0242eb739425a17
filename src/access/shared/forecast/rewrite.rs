//! Simulating VACUUM FULL one row at a time. Each row is formed again, toasted if it is large, and
//! packed into a page.

use super::{
    packer::{Packer, PageRules},
    rules::RebuildRules,
    shape::{RowShape, best_order},
    toaster,
    toaster::Toaster,
    unchanged::UnchangedRows,
};
use crate::{
    access::shared::rows::{CHUNK_LEN, TupleLayout},
    cluster::{Column, Relation},
    datum::{Columns, TypeStorage, Varlena},
    format::{
        decode::Reader,
        heap::HeapTuple,
        page::{BLOCK_SIZE, reserved_by},
    },
};

/// What the simulation needs to know about a table and its columns.
pub struct RewritePlan<'a> {
    pub method: RebuildRules,
    /// `None` if the columns are unknown. Tuples then keep their stored length.
    toaster: Option<Toaster<'a>>,
    /// The order of the columns that needs the least padding.
    pub order: Vec<usize>,
    /// `None` unless it is a heap table with known columns.
    unchanged: Option<UnchangedRows>,
    /// For each column, the compressed length of its `attmissingval`, if that can be compressed.
    compressed_defaults: Vec<Option<u32>>,
    /// Whether rows without NULLs that have the same length also have the same shape. That is so if
    /// no column but the last is a varlena.
    length_gives_shape: bool,
    rules: PageRules,
    toast_rules: PageRules,
    zheap_rules: PageRules,
}

impl<'a> RewritePlan<'a> {
    /// `method` has the rules of the table's own access method. `zheap` has the rules for
    /// predicting its size as a zheap table.
    pub fn new(
        table: &Relation,
        method: RebuildRules,
        zheap: RebuildRules,
        columns: Option<&'a [Column]>,
    ) -> Self {
        let reserve = reserved_by(table.fillfactor);

        let all = columns.unwrap_or_default();
        let compressed = |column: &Column| toaster::compressed_len(column.attmissingval.as_ref()?);
        let (order, is_heap) = (best_order(all), matches!(method.layout, TupleLayout::Heap));
        Self {
            method,
            toaster: columns.map(|columns| Toaster {
                columns,
                layout: method.layout,
                target: table.options.toast_tuple_target.map_or(toaster::THRESHOLD, u64::from),
                has_toast_table: table.toast().is_some(),
            }),
            unchanged: columns.filter(|_| is_heap).and_then(|all| UnchangedRows::new(all, &order)),
            order,
            compressed_defaults: all.iter().map(compressed).collect(),
            length_gives_shape: all
                .iter()
                .rev()
                .skip(1)
                .all(|column| column.storage.len != TypeStorage::VARLENA),
            rules: method.page_with_reserve(reserve).rewritten(),
            toast_rules: method.page,
            zheap_rules: zheap.page_with_reserve(reserve),
        }
    }
}

/// The pages that VACUUM FULL would fill with some rows, under several assumptions.
#[derive(Clone, Debug)]
pub struct RewriteResult {
    /// The new table, with only the live rows.
    pub table: Packer,
    /// The new TOAST table, with the values of the live rows.
    pub toast: Packer,
    /// The new table, if its columns were in the best order.
    pub reordered: Packer,
    /// The new table, if it were a zheap table.
    pub as_zheap: Packer,
    /// The new table, with the dead rows that the xmin horizon keeps too. `None` until there is
    /// such a row.
    pub held: Option<Packer>,
    /// The TOAST values of those dead rows.
    pub pinned_toast: Packer,
    /// Whether a later version of a row may use some of the values in `pinned_toast` too.
    pub shares_values: bool,
    /// The bytes of the live tuples as they are stored, with padding and line pointers.
    pub stored_len: u64,
    /// The bytes of the live tuples after the rewrite, with padding and line pointers.
    pub formed_len: u64,
    /// The bytes of dropped columns in the live rows.
    pub dropped_len: u64,
    /// Whether the sizes depend on a guess at how well some value compresses.
    pub guesses_compression: bool,
    pub has_malformed_rows: bool,
}

impl RewriteResult {
    /// Adds the result for the blocks that follow.
    pub fn append(&mut self, later: &Self) {
        if self.held.is_some() || later.held.is_some() {
            let held = self.held.get_or_insert_with(|| self.table.clone());
            held.append(later.held.as_ref().unwrap_or(&later.table));
        }
        self.table.append(&later.table);
        self.toast.append(&later.toast);
        self.pinned_toast.append(&later.pinned_toast);
        self.shares_values |= later.shares_values;
        self.reordered.append(&later.reordered);
        self.as_zheap.append(&later.as_zheap);
        self.stored_len += later.stored_len;
        self.formed_len += later.formed_len;
        self.dropped_len += later.dropped_len;
        self.guesses_compression |= later.guesses_compression;
        self.has_malformed_rows |= later.has_malformed_rows;
    }

    /// Adds pages that cannot be read. Each is assumed to need a whole page after the rewrite.
    pub fn add_unknown_pages(&mut self, count: u64) {
        let packers = [&mut self.table, &mut self.reordered, &mut self.as_zheap];
        packers.into_iter().chain(&mut self.held).for_each(|packer| packer.add_full_pages(count));
    }
}

/// The length of one row: as it is stored, and in each of the simulated tables.
#[derive(Clone, Copy, Default)]
struct FormedLens {
    stored_len: u32,
    len: u32,
    reordered_len: u32,
    zheap_len: u32,
    dropped_len: u64,
}

/// A tuple's number of columns and its length, as one number. In many tables, tuples with the same
/// key are formed alike, so only the first of them needs to be decoded.
pub type ShapeKey = std::num::NonZeroU32;

/// Simulates VACUUM FULL for one run of blocks.
pub struct Rewriter<'a> {
    plan: &'a RewritePlan<'a>,
    shape: RowShape,
    rewrite: RewriteResult,
    /// The lengths of the last live row.
    formed: FormedLens,
    /// The key of that row, if the next row with this key may be counted without decoding it.
    shape_key: Option<ShapeKey>,
    /// How many rows with those lengths have yet to be packed.
    waiting: u32,
}

impl<'a> Rewriter<'a> {
    /// A rewriter with empty tables.
    pub fn new(plan: &'a RewritePlan<'a>) -> Self {
        let rewrite = RewriteResult {
            table: Packer::new(plan.rules),
            toast: Packer::new(plan.toast_rules),
            reordered: Packer::new(plan.rules),
            as_zheap: Packer::new(plan.zheap_rules),
            held: None,
            pinned_toast: Packer::new(plan.toast_rules),
            shares_values: false,
            stored_len: 0,
            formed_len: 0,
            dropped_len: 0,
            guesses_compression: false,
            has_malformed_rows: false,
        };
        let (shape, formed) = Default::default();
        Self { plan, shape, rewrite, formed, shape_key: None, waiting: 0 }
    }

    /// Adds a live tuple. `shape_key` is `None` for a tuple with NULLs or TOAST pointers.
    #[inline]
    pub fn add_live(&mut self, tuple: &[u8], shape_key: Option<ShapeKey>) {
        if shape_key.is_some() && shape_key == self.shape_key {
            self.waiting += 1;
        } else {
            self.add_unlike(tuple, shape_key);
        }
    }

    /// Adds `count` tuples of one length, `total_len` bytes in all, that have no NULL and no TOAST
    /// pointer. Adds nothing and returns false unless they are like the last row.
    #[inline]
    pub fn add_repeats(&mut self, count: u32, total_len: u64) -> bool {
        let are_alike = self.shape_key.is_some()
            && total_len == u64::from(count) * u64::from(self.formed.stored_len);
        self.waiting += if are_alike { count } else { 0 };
        are_alike
    }

    #[inline(never)]
    fn add_unlike(&mut self, tuple: &[u8], shape_key: Option<ShapeKey>) {
        self.pack_waiting();
        self.shape_key = shape_key.filter(|_| self.plan.length_gives_shape);
        self.waiting = 1;
        match shape_key.and_then(|_| self.form_unchanged(tuple)) {
            Some(formed) => self.formed = formed,
            None => self.add_changed(tuple),
        }
    }

    /// It is a function of its own so that the fast path keeps its lengths in registers.
    #[inline(never)]
    fn add_changed(&mut self, tuple: &[u8]) {
        self.formed = self.form(tuple, true);
    }

    /// The fast path for a tuple without NULLs or TOAST pointers.
    #[inline(always)]
    fn form_unchanged(&self, tuple: &[u8]) -> Option<FormedLens> {
        let rows = self.plan.unchanged.as_ref()?;
        let values = Columns::new(&HeapTuple::read(&mut Reader::new(tuple)).ok()?);
        let [len, reordered_len, zheap_len] = rows.lens(values)?.map(|len| len as u32);
        let stored_len = tuple.len() as u32;
        (u64::from(len) <= toaster::THRESHOLD).then_some(FormedLens {
            stored_len,
            len,
            reordered_len,
            zheap_len,
            dropped_len: 0,
        })
    }

    /// Adds a dead tuple that VACUUM FULL must copy, because a snapshot may still see it.
    pub fn add_pinned(&mut self, tuple: &[u8], was_updated: bool) {
        self.pack_waiting();
        let len = self.form(tuple, false).len;
        self.rewrite.shares_values |= was_updated && self.shape.had_external;
        self.rewrite.held.get_or_insert_with(|| self.rewrite.table.clone()).add(len, 1);
    }

    /// Packs the rows that are still waiting, and returns the result.
    pub fn finish(mut self) -> RewriteResult {
        self.pack_waiting();
        self.rewrite
    }

    #[inline(always)]
    fn pack_waiting(&mut self) {
        let (rewrite, formed, count) =
            (&mut self.rewrite, self.formed, std::mem::take(&mut self.waiting));
        rewrite.table.add(formed.len, count);
        rewrite.reordered.add(formed.reordered_len, count);
        rewrite.as_zheap.add(formed.zheap_len, count);
        if let Some(held) = &mut rewrite.held {
            held.add(formed.len, count);
        }
        let total = |len| u64::from(self.plan.rules.cost(len)) * u64::from(count);
        rewrite.stored_len += total(formed.stored_len);
        rewrite.formed_len += total(formed.len);
        rewrite.dropped_len += formed.dropped_len * u64::from(count);
    }

    #[inline(never)]
    fn form(&mut self, tuple: &[u8], is_live: bool) -> FormedLens {
        let (plan, stored_len) = (self.plan, tuple.len() as u32);
        let unchanged = FormedLens {
            stored_len,
            len: stored_len,
            reordered_len: stored_len,
            zheap_len: stored_len,
            dropped_len: 0,
        };
        let Some(toaster) = &plan.toaster else { return unchanged };
        let values = plan.method.layout.columns(tuple);
        if values.and_then(|values| self.shape.read(values, toaster.columns)).is_err() {
            self.rewrite.has_malformed_rows = true;
            return unchanged;
        }
        let mut len = self.shape.len(plan.method.layout);
        if self.shape.had_external || len > toaster::THRESHOLD {
            self.fit(tuple, toaster, is_live);
            len = self.shape.len(plan.method.layout);
        }
        let within_page = |len: u64| len.min(BLOCK_SIZE as u64) as u32;
        FormedLens {
            stored_len,
            len: within_page(len),
            reordered_len: within_page(self.shape.len_in_order(&plan.order)),
            zheap_len: within_page(self.shape.len(TupleLayout::Zheap)),
            dropped_len: self.shape.dropped_len,
        }
    }

    /// Compresses values of the current row, or moves them to the TOAST table, as the rewrite
    /// would. A value that the server left uncompressed is assumed to be incompressible, unless
    /// columns have been added since the row was written.
    #[inline(never)]
    fn fit(&mut self, tuple: &[u8], toaster: &Toaster, is_live: bool) {
        let plan = self.plan;
        let compress = |nth: usize| {
            let mut values = plan.method.layout.columns(tuple).ok()?;
            if nth >= values.natts() {
                return plan.compressed_defaults[nth];
            }
            let has_grown = values.natts() < toaster.columns.len();
            let leading = toaster.columns[..=nth].iter().filter(|_| has_grown);
            match leading.map(|column| values.value(column.storage)).last()? {
                Ok(Some(Varlena::Plain(bytes))) => toaster::compressed_len(bytes),
                _ => None,
            }
        };
        let header_len = plan.method.chunk_header_len;
        let toast = if is_live { &mut self.rewrite.toast } else { &mut self.rewrite.pinned_toast };
        let chunk_len = CHUNK_LEN as u32;
        let save = |len: u32| {
            // The next row's values must go to the TOAST table too, so that row cannot be counted
            // as a repeat.
            self.shape_key = None;
            toast.add(header_len + chunk_len, len / chunk_len);
            toast.add(header_len + len % chunk_len, (len % chunk_len).min(1));
        };
        self.rewrite.guesses_compression |= toaster.fit(&mut self.shape, compress, save);
    }
}
