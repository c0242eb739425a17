//! VACUUM FULL, a row at a time: each is formed anew, fitted, and packed.

use super::{
    packer::{Packer, PageRules},
    rules::RebuildRules,
    shape::{Shape, best_order},
    toaster,
    toaster::Toaster,
};
use crate::{
    access::shared::rows::{CHUNK_LEN, TupleLayout},
    cluster::{Column, Relation},
    datum::{TypeStorage, Varlena},
    format::page::{BLOCK_SIZE, reserved_by},
};

/// What holds for all of a table's rows.
pub struct RewritePlan<'a> {
    pub method: RebuildRules,
    /// Without them, tuples are packed as they are.
    toaster: Option<Toaster<'a>>,
    pub order: Vec<usize>,
    compressed_defaults: Vec<Option<u32>>,
    /// Whether a row's length tells its shape, if it has no nulls.
    is_rigid: bool,
    rules: PageRules,
    toast_rules: PageRules,
    zheap_rules: PageRules,
}

impl<'a> RewritePlan<'a> {
    /// `zheap` is for the size that the table would have on that engine.
    pub fn new(
        table: &Relation,
        method: RebuildRules,
        zheap: RebuildRules,
        columns: Option<&'a [Column]>,
    ) -> Self {
        let reserve = reserved_by(table.fillfactor);

        let all = columns.unwrap_or_default();
        let compressed = |column: &Column| toaster::compressed_len(column.attmissingval.as_ref()?);
        Self {
            method,
            toaster: columns.map(|columns| Toaster {
                columns,
                layout: method.layout,
                target: table.options.toast_tuple_target.map_or(toaster::THRESHOLD, u64::from),
                has_toast_table: table.toast().is_some(),
            }),
            order: best_order(all),
            compressed_defaults: all.iter().map(compressed).collect(),
            is_rigid: all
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

/// The tables that some rows would make.
#[derive(Clone, Debug)]
pub struct Rewrite {
    /// Of the live rows.
    pub table: Packer,
    pub toast: Packer,
    pub reordered: Packer,
    pub as_zheap: Packer,
    /// With the dead rows that the horizon keeps. `None` while there has been none.
    pub held: Option<Packer>,
    /// The values of those dead rows, and whether some may be those of a later version too.
    pub pinned_toast: Packer,
    pub shares_values: bool,
    /// The live tuples with their line pointers, before and after.
    pub stored_len: u64,
    pub formed_len: u64,
    pub dropped_len: u64,
    pub guesses_compression: bool,
    pub has_malformed_rows: bool,
}

impl Rewrite {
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

    /// What cannot be read is taken to stay as it is.
    pub fn add_unknown_pages(&mut self, count: u64) {
        let packers = [&mut self.table, &mut self.reordered, &mut self.as_zheap];
        packers.into_iter().chain(&mut self.held).for_each(|packer| packer.add_full_pages(count));
    }
}

#[derive(Clone, Copy, Default)]
struct Formed {
    stored_len: u32,
    len: u32,
    reordered_len: u32,
    zheap_len: u32,
    dropped_len: u64,
}

/// What a tuple's header and length say of its shape.
pub type Outline = std::num::NonZeroU32;

pub struct Rewriter<'a> {
    plan: &'a RewritePlan<'a>,
    shape: Shape,
    rewrite: Rewrite,
    /// The last live row, and how many like it have yet to be packed.
    formed: Formed,
    outline: Option<Outline>,
    waiting: u32,
}

impl<'a> Rewriter<'a> {
    pub fn new(plan: &'a RewritePlan<'a>) -> Self {
        let rewrite = Rewrite {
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
        Self { plan, shape, rewrite, formed, outline: None, waiting: 0 }
    }

    /// `outline` is `None` for a tuple with nulls or TOAST pointers.
    #[inline(always)]
    pub fn add_live(&mut self, tuple: &[u8], outline: Option<Outline>) {
        if outline.is_some() && outline == self.outline {
            self.waiting += 1;
        } else {
            self.add_unlike(tuple, outline);
        }
    }

    /// Takes plain tuples of one length, `total_len` in all, if they are like the last.
    #[inline(always)]
    pub fn add_repeats(&mut self, count: u32, total_len: u64) -> bool {
        let are_alike = self.outline.is_some()
            && total_len == u64::from(count) * u64::from(self.formed.stored_len);
        self.waiting += if are_alike { count } else { 0 };
        are_alike
    }

    #[inline(never)]
    fn add_unlike(&mut self, tuple: &[u8], outline: Option<Outline>) {
        self.pack_waiting();
        self.outline = outline.filter(|_| self.plan.is_rigid);
        (self.formed, self.waiting) = (self.form(tuple, true), 1);
    }

    pub fn add_pinned(&mut self, tuple: &[u8], was_updated: bool) {
        self.pack_waiting();
        let len = self.form(tuple, false).len;
        self.rewrite.shares_values |= was_updated && self.shape.had_external;
        self.rewrite.held.get_or_insert_with(|| self.rewrite.table.clone()).add(len, 1);
    }

    pub fn finish(mut self) -> Rewrite {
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

    #[inline(always)]
    fn form(&mut self, tuple: &[u8], is_live: bool) -> Formed {
        let (plan, stored_len) = (self.plan, tuple.len() as u32);
        let as_it_is = Formed {
            stored_len,
            len: stored_len,
            reordered_len: stored_len,
            zheap_len: stored_len,
            dropped_len: 0,
        };
        let Some(toaster) = &plan.toaster else { return as_it_is };
        let values = plan.method.layout.columns(tuple);
        if values.and_then(|values| self.shape.read(values, toaster.columns)).is_err() {
            self.rewrite.has_malformed_rows = true;
            return as_it_is;
        }
        let mut len = self.shape.len(plan.method.layout);
        if self.shape.had_external || len > toaster::THRESHOLD {
            self.fit(tuple, toaster, is_live);
            len = self.shape.len(plan.method.layout);
        }
        let within_page = |len: u64| len.min(BLOCK_SIZE as u64) as u32;
        Formed {
            stored_len,
            len: within_page(len),
            reordered_len: within_page(self.shape.len_in_order(&plan.order)),
            zheap_len: within_page(self.shape.len(TupleLayout::Zheap)),
            dropped_len: self.shape.dropped_len,
        }
    }

    /// A value that the server left uncompressed is taken to be incompressible, unless the row has grown
    /// since.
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
            // The next row's values must be saved too, so it cannot just be counted.
            self.outline = None;
            toast.add(header_len + chunk_len, len / chunk_len);
            toast.add(header_len + len % chunk_len, (len % chunk_len).min(1));
        };
        self.rewrite.guesses_compression |= toaster.fit(&mut self.shape, compress, save);
    }
}
