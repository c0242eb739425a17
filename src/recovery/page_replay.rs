//! The tuples that WAL puts on a table's page, and those that it deletes. An update may log only the
//! bytes that differ from the old tuple, so the page's tuples are kept.

use std::collections::BTreeMap;

use crate::{
    base::{
        finding::Defect,
        types::{BlockNumber, OffsetNumber, Tid, Xid},
    },
    format,
    format::{
        decode::{Reader, Silent},
        heap::{TUPLE_HEADER_LEN, TupleHeader},
        page::Page,
        wal::{
            data::{
                heap::{
                    Delete, Insert, LoggedTuple, MultiInsert, Update, read_offnum, read_shared_lens,
                },
                zheap as zheap_data,
            },
            image::restore_image,
            kind::{Heap, Heap2, Kind, Zheap},
            record::{BlockRef, Record},
        },
        zheap,
    },
};

/// Whole tuples, by line pointer.
pub type Tuples = BTreeMap<OffsetNumber, Vec<u8>>;

#[derive(Default)]
pub struct PageReplay {
    pub tuples: Tuples,
}

impl PageReplay {
    /// For a block of a table's main fork. Gives the line pointers that it wrote, or has in an image.
    pub fn apply(&mut self, record: &Record, block: &BlockRef) -> Vec<OffsetNumber> {
        let written = match restore_image(record, block) {
            Some(Ok(bytes)) => tuples_of(&Page::new(&bytes)),
            None if block.id == 0 => self.written(record, block.block).unwrap_or_default(),
            _ => Tuples::new(),
        };
        if block.image.is_some() || block.will_init {
            self.tuples.clear();
        }
        let (rebuilt, lost): (Tuples, Tuples) =
            written.into_iter().partition(|(_, tuple)| !tuple.is_empty());
        // An earlier tuple must not stand in for one that cannot be rebuilt.
        self.tuples.retain(|lp, _| !lost.contains_key(lp));
        let lps = rebuilt.keys().copied().collect();
        self.tuples.extend(rebuilt);
        lps
    }

    /// The tuples in the data of a record's first block. One that cannot be rebuilt is empty.
    fn written(&self, record: &Record, block: BlockNumber) -> Result<Tuples, Defect> {
        let Some(data) = &mut record.block_data(0, Silent) else { return Ok(Tuples::new()) };
        let (main, xid) = (&mut record.main_data(), record.header.xl_xid);
        let whole = |lp, logged: LoggedTuple| (lp, heap_tuple(logged, xid, Tid { block, lp }));
        Ok(match record.record_type.kind {
            Kind::Heap(Heap::Insert) => {
                [whole(Insert::read(main)?.offnum, LoggedTuple::read(data, None)?)].into()
            }
            Kind::Heap2(Heap2::MultiInsert) => {
                let next = |lp| LoggedTuple::read_next(data).map(|logged| whole(lp, logged));
                MultiInsert::read(main)?.offsets().map(next).collect::<Result<_, _>>()?
            }
            Kind::Heap(Heap::Update | Heap::HotUpdate) => {
                let update = Update::read(main)?;
                let shared = read_shared_lens(data, update.shares)?;
                let (lp, tuple) = whole(update.new_offnum, LoggedTuple::read(data, None)?);
                [(
                    lp,
                    self.complete(tuple, TUPLE_HEADER_LEN, update.old_offnum, shared)
                        .unwrap_or_default(),
                )]
                .into()
            }
            Kind::Heap(Heap::Inplace) => {
                let lp = read_offnum(main)?;
                let header =
                    self.tuples.get(&lp).and_then(|old| Some(split(old, TUPLE_HEADER_LEN)?.0));
                header.map(|header| (lp, [header, data.remaining()].concat())).into_iter().collect()
            }
            Kind::Zheap(Zheap::Insert) => {
                [(zheap_data::read_insert(main)?, data.remaining().to_vec())].into()
            }
            Kind::Zheap(Zheap::MultiInsert) => {
                let next = |lp| zheap_data::read_next_tuple(data).map(|tuple| (lp, tuple.to_vec()));
                zheap_data::read_multi_insert(main)?
                    .into_iter()
                    .flatten()
                    .map(next)
                    .collect::<Result<_, _>>()?
            }
            Kind::Zheap(Zheap::Update) => {
                let update = zheap_data::read_update(main)?.0;
                let shared = read_shared_lens(data, update.shares)?;
                let tuple = self.complete(
                    data.remaining().to_vec(),
                    zheap::tuple::HEADER_LEN,
                    update.old_offnum,
                    shared,
                );
                [(update.new_offnum, tuple.unwrap_or_default())].into()
            }
            _ => Tuples::new(),
        })
    }

    /// Puts back the bytes that an update shares with the old tuple.
    fn complete(
        &self,
        tuple: Vec<u8>,
        header_len: usize,
        old_lp: OffsetNumber,
        (prefix_len, suffix_len): (usize, usize),
    ) -> Option<Vec<u8>> {
        if prefix_len + suffix_len == 0 {
            return Some(tuple);
        }
        let ((header, changed), (_, old)) =
            (split(&tuple, header_len)?, split(self.tuples.get(&old_lp)?, header_len)?);
        Some(
            [header, old.get(..prefix_len)?, changed, &old[old.len().checked_sub(suffix_len)?..]]
                .concat(),
        )
    }
}

/// At `t_hoff`, which on both engines is the last byte of the fixed header.
fn split(tuple: &[u8], header_len: usize) -> Option<(&[u8], &[u8])> {
    tuple.split_at_checked((*tuple.get(header_len - 1)?).into())
}

fn tuples_of(page: &Page) -> Tuples {
    format::tuples_in(page).map(|(lp, tuple)| (lp, tuple.to_vec())).collect()
}

fn heap_tuple(logged: LoggedTuple, t_xmin: Xid, t_ctid: Tid) -> Vec<u8> {
    let LoggedTuple { t_infomask2, t_infomask, t_hoff, body } = logged;
    let header = TupleHeader {
        t_xmin,
        t_xmax: Xid::INVALID,
        t_field3: 0,
        t_ctid,
        t_infomask2,
        t_infomask,
        t_hoff,
    };
    [&header.to_bytes(), body].concat()
}

/// The row that a record deletes, with its tuple if the record has that. A move to another partition
/// and a speculative insertion that lost are logged alike, but delete no row.
pub fn deleted_by(record: &Record) -> Option<(Tid, Option<Vec<u8>>)> {
    let (block, main) = (record.block(0)?.block, &mut record.main_data());
    match record.record_type.kind {
        Kind::Heap(Heap::Delete) => {
            let Delete { offnum: lp, old_tuple, .. } =
                Delete::read(main).ok().filter(|delete| delete.ends_row)?;
            let logged =
                old_tuple.and_then(|bytes| LoggedTuple::read(&mut Reader::new(bytes), None).ok());
            Some((
                Tid { block, lp },
                logged.map(|logged| heap_tuple(logged, Xid::INVALID, Tid { block, lp })),
            ))
        }
        Kind::Zheap(Zheap::Delete) => {
            let delete = zheap_data::read_delete(main).ok().filter(|delete| delete.ends_row)?;
            Some((Tid { block, lp: delete.offnum }, delete.old_tuple.map(Vec::from)))
        }
        _ => None,
    }
}
