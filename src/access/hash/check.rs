//! The check of a hash index's page: against the place that the metapage gives it, against the next
//! in its bucket, and against the bitmap.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{
    access::shared::check::{
        CheckedIndex, EntryRules, IndexCheck, IndexPageCheck, Inquiry, LinkMark, Probe, Suspect,
        check_overlaps,
    },
    base::{
        finding::{Defect, defect},
        types::BlockNumber,
    },
    cluster::{Block, PageReader},
    format::{
        decode::Silent,
        index::{
            ITEM_RULES, hash,
            hash::{
                HashBlockRole, HashEntry, HashMetaPage, HashPageFlags, HashPageType, HashSpecial,
            },
        },
        page::{LpState, Page},
    },
};

/// Only a metapage that fits together can be held against the other pages.
fn sound_meta(page: &Page) -> Result<HashMetaPage, Defect> {
    HashMetaPage::of(page, Silent).and_then(|meta| meta.verify().map(|()| meta))
}

/// The check of a hash index.
pub struct HashIndexCheck {
    /// `None` if the metapage is damaged.
    meta: Option<HashMetaPage>,
    /// Whether a bucket is half split, so that some entries are in two places.
    is_splitting: AtomicBool,
}

impl HashIndexCheck {
    /// `first` is the index's block 0, if it can be read.
    pub fn new(first: Option<Page>) -> Self {
        Self { meta: first.and_then(|page| sound_meta(&page).ok()), is_splitting: false.into() }
    }
}

impl IndexCheck for HashIndexCheck {
    fn entry_rules(&self) -> EntryRules {
        EntryRules { stores_keys: false, stores_nulls: false, has_linked_splits: false }
    }

    fn min_blocks(&self) -> u64 {
        self.meta.as_ref().map_or(1, HashMetaPage::blocks_in_use)
    }

    fn page_check<'a>(&'a self, index: &'a CheckedIndex<'a>) -> Box<dyn IndexPageCheck<'a> + 'a> {
        Box::new(HashCheck::new(index, self.meta.as_ref(), &self.is_splitting))
    }

    fn why_not_comparable(&self) -> Option<&'static str> {
        self.is_splitting.load(Relaxed).then_some("a bucket is half split")
    }
}

struct HashCheck<'a> {
    index: &'a CheckedIndex<'a>,
    meta: Option<&'a HashMetaPage>,
    neighbours: PageReader<'a>,
    bitmaps: PageReader<'a>,
    is_splitting: &'a AtomicBool,
}

impl<'a> HashCheck<'a> {
    pub fn new(
        index: &'a CheckedIndex<'a>,
        meta: Option<&'a HashMetaPage>,
        is_splitting: &'a AtomicBool,
    ) -> Self {
        let reader = || PageReader::random(index.fork);
        Self { index, meta, neighbours: reader(), bitmaps: reader(), is_splitting }
    }

    /// `found` is `None` for a page of zeros. Says whether it is in its place.
    fn check_role(
        &mut self,
        found: Option<(HashPageType, u32)>,
        inquiry: &mut Inquiry<'a>,
    ) -> bool {
        let (block, fork) = (inquiry.block, self.index.fork);
        let Some(meta) = self.meta else { return true };
        let (role, page_type) =
            (meta.role_of(block), found.map_or(HashPageType::Unused, |found| found.0));
        let wanted = match (role, page_type) {
            (HashBlockRole::Bucket(bucket), _) if found == Some((HashPageType::Bucket, bucket)) => {
                return true;
            }
            (HashBlockRole::Bitmap, HashPageType::Bitmap)
            | (HashBlockRole::Spare, HashPageType::Unused) => return true,
            (
                HashBlockRole::Overflow { bitmap, bit },
                HashPageType::Overflow | HashPageType::Unused,
            ) => {
                let Block::Sound(page) = self.bitmaps.peek(bitmap) else { return true };
                let is_set = hash::is_in_use(&page, bit) == Some(true);
                let defect = match found {
                    _ if is_set == (page_type == HashPageType::Overflow) => return true,
                    None => defect!(
                        IndexPageLost,
                        "the page is all zeros, and the bitmap has it as in use"
                    ),
                    Some(_) if is_set => defect!(
                        IndexBitmapWrong,
                        "it is unused, and the bitmap in block {bitmap} has it as in use"
                    ),
                    Some(_) => defect!(
                        IndexBitmapWrong,
                        "it is in use, and the bitmap in block {bitmap} has it as free"
                    ),
                };
                inquiry.raise(Suspect::new(block, defect).against(fork, bitmap));
                return true;
            }
            (HashBlockRole::Bucket(bucket), _) => format!("the first page of bucket {bucket}"),
            (HashBlockRole::Bitmap, _) => "a bitmap page".into(),
            (HashBlockRole::Overflow { .. }, _) => "an overflow page".into(),
            (HashBlockRole::Spare, _) => "not in use yet".into(),
        };
        let defect = match found {
            None => defect!(IndexPageLost, "the page is all zeros, and should be {wanted}"),
            Some(_) => defect!(
                IndexBucketWrong,
                "by the metapage it is {wanted}, which its special space denies"
            ),
        };
        inquiry.raise(Suspect::new(block, defect).against(fork, 0));
        false
    }

    fn check_entries(
        &mut self,
        page: &Page,
        bucket: u32,
        mut probe: Option<&mut Probe<'a>>,
        inquiry: &mut Inquiry<'a>,
    ) {
        let (mut entries, mut previous) = (Vec::with_capacity(page.line_pointer_count()), 0);
        let is_apart = check_overlaps(page, ITEM_RULES, |_| true, inquiry);
        for (lp, pointer) in page.line_pointers().filter(|_| is_apart) {
            match HashEntry::at(page, pointer) {
                Ok(HashEntry { hash, .. }) if hash < previous && !inquiry.has_damaged_items() => {
                    let defect = defect!(
                        IndexOrderWrong,
                        "its hash code {hash:#010x} is below the {previous:#010x} before it"
                    );
                    inquiry.item(lp, None, defect);
                }
                Ok(entry) => {
                    previous = entry.hash;
                    entries.push((lp, pointer.state() == LpState::Dead, entry));
                }
                Err(defect) => inquiry.item(lp, None, defect),
            }
        }
        let Some(meta) = inquiry.close(page, |suspect| suspect).then_some(self.meta).flatten()
        else {
            return;
        };
        for (lp, is_killed, entry) in entries {
            let home = hash::bucket_of(entry.hash, meta.buckets());
            if home == u64::from(bucket) {
                probe
                    .iter_mut()
                    .for_each(|probe| probe.entry(entry.ctid(), (lp, is_killed), None, inquiry));
                continue;
            }
            // A split leaves copies behind until the next cleanup.
            let first = meta.block_of_bucket(bucket.min(meta.maxbucket));
            let flags = self
                .neighbours
                .peek(first)
                .page()
                .and_then(|page| HashSpecial::of(&page, Silent))
                .map(|special| special.hasho_flag);
            let split =
                HashPageFlags::LH_BUCKET_BEING_SPLIT | HashPageFlags::LH_BUCKET_NEEDS_SPLIT_CLEANUP;
            if flags.is_some_and(|flags| !flags.intersects(split)) {
                let defect = defect!(
                    IndexBucketWrong,
                    "hash code {:#010x} belongs in bucket {home}, and lies in bucket {bucket}",
                    entry.hash
                );
                return inquiry.raise(
                    Suspect::new(inquiry.block, defect).at(lp).against(self.index.fork, first),
                );
            }
        }
    }

    fn check_next(&mut self, bucket: u32, next: BlockNumber, inquiry: &mut Inquiry) {
        let (marks, link) = (&self.index.marks, "its link to the next page");
        marks.set(next, LinkMark::HAS_LEFT);
        let page = marks.follow(link, next, &mut self.neighbours, inquiry);
        let problem = match page.and_then(|page| HashSpecial::of(&page, Silent)) {
            Some(theirs) if theirs.page_type() != Some(HashPageType::Overflow) => {
                "which is no overflow page in use".into()
            }
            Some(theirs) if theirs.hasho_bucket != bucket => {
                format!("which is of bucket {}, not {bucket}", theirs.hasho_bucket)
            }
            Some(theirs) if theirs.hasho_prevblkno != inquiry.block => {
                format!("whose link to the previous page leads to block {}", theirs.hasho_prevblkno)
            }
            _ => return,
        };
        marks.dispute(link, next, &problem, inquiry);
    }
}

impl<'a> IndexPageCheck<'a> for HashCheck<'a> {
    fn check(&mut self, page: &Page, probe: Option<&mut Probe<'a>>, inquiry: &mut Inquiry<'a>) {
        if inquiry.block == 0 {
            return sound_meta(page).map(drop).unwrap_or_else(|defect| inquiry.suspect(defect));
        }
        let Some((special, page_type)) =
            HashSpecial::of(page, Silent).and_then(|special| Some((special, special.page_type()?)))
        else {
            return inquiry
                .suspect(defect!(PageKindWrong, "its special space is not that of a hash index"));
        };
        let bucket = special.hasho_bucket;
        if !self.check_role(Some((page_type, bucket)), inquiry)
            || !matches!(page_type, HashPageType::Bucket | HashPageType::Overflow)
        {
            return;
        }
        if special.hasho_flag.contains(HashPageFlags::LH_BUCKET_BEING_POPULATED) {
            self.is_splitting.store(true, Relaxed);
        }
        if page_type == HashPageType::Overflow {
            self.index.marks.set(inquiry.block, LinkMark::NEEDS_LEFT);
        }
        self.check_entries(page, bucket, probe, inquiry);
        special.next().into_iter().for_each(|next| self.check_next(bucket, next, inquiry));
    }

    fn check_new(&mut self, inquiry: &mut Inquiry<'a>) {
        self.check_role(None, inquiry);
    }
}
