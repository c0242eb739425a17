//! The tuples that WAL puts on heap pages. An update may log only the bytes that differ from the
//! old tuple, so each page's tuples are kept.

use std::collections::{BTreeMap, HashMap};

use super::restore_image;
use crate::{
    decode::{Reader, Silent},
    finding::Defect,
    format::{
        heap::{ITEM_RULES, TUPLE_HEADER_LEN, Tuple, TupleHeader},
        page::Page,
        wal::{
            data::heap::{Insert, LoggedTuple, MultiInsert, Update},
            kind::{Heap, Heap2, Kind},
            record::Record,
        },
    },
    types::{BlockNumber, Fork, Locator, OffsetNumber, Tid},
};

type Tuples = BTreeMap<OffsetNumber, Vec<u8>>;

#[derive(Default)]
pub struct HeapReplay {
    pages: HashMap<(Locator, BlockNumber), Tuples>,
}

impl HeapReplay {
    /// For a record of a heap relation. Visits each tuple that it writes or has in an image.
    pub fn apply(&mut self, record: &Record, mut visit: impl FnMut(Locator, &Tuple)) {
        for block in record.blocks().iter().filter(|block| block.fork == Fork::Main) {
            let tuples = self.pages.entry((block.locator, block.block)).or_default();
            let written = match restore_image(record, block) {
                Some(Ok(bytes)) => {
                    let page = Page::new(&bytes);
                    let items = page.line_pointers().filter_map(|(lp, pointer)| {
                        Some((lp, page.normal_item(pointer, ITEM_RULES)?.to_vec()))
                    });
                    items.collect()
                }
                None if block.id == 0 => written(record, block.block, tuples).unwrap_or_default(),
                _ => Tuples::new(),
            };
            if block.image.is_some() || block.will_init {
                tuples.clear();
            }
            for bytes in written.values() {
                Tuple::read(&mut Reader::new(bytes))
                    .iter()
                    .for_each(|tuple| visit(block.locator, tuple));
            }
            tuples.extend(written);
        }
    }
}

/// The tuples in the data of a record's first block. `old` are those on that page.
fn written(record: &Record, block: BlockNumber, old: &Tuples) -> Result<Tuples, Defect> {
    let Some(data) = &mut record.block_data(0, Silent) else { return Ok(Tuples::new()) };
    let main = &mut record.main_data();
    let whole = |lp, logged: LoggedTuple, parts: &[&[u8]]| {
        let header = TupleHeader {
            t_xmin: record.header.xl_xid,
            t_xmax: Default::default(),
            t_field3: 0,
            t_ctid: Tid { block, lp },
            t_infomask2: logged.t_infomask2,
            t_infomask: logged.t_infomask,
            t_hoff: logged.t_hoff,
        };
        (lp, [&header.to_bytes()[..], &parts.concat()].concat())
    };
    let columns_at = |lp| Some(Tuple::read(&mut Reader::new(old.get(&lp)?)).ok()?.t_data);
    Ok(match record.record_type.kind {
        Kind::Heap(Heap::Insert) => {
            let logged = LoggedTuple::read(data, None)?;
            Tuples::from([whole(Insert::read(main)?.offnum, logged, &[logged.body])])
        }
        Kind::Heap2(Heap2::MultiInsert) => {
            let next =
                |lp| LoggedTuple::read_next(data).map(|logged| whole(lp, logged, &[logged.body]));
            MultiInsert::read(main)?.offsets().map(next).collect::<Result<_, _>>()?
        }
        Kind::Heap(Heap::Update | Heap::HotUpdate) => {
            let update = Update::read(main)?;
            let (prefix_len, suffix_len) = update.read_shared_lens(data)?;
            let logged = LoggedTuple::read(data, None)?;
            let rebuilt = || {
                let columns =
                    if prefix_len + suffix_len > 0 { columns_at(update.old_offnum)? } else { &[] };
                let (bitmap, changed) = logged
                    .body
                    .split_at_checked(usize::from(logged.t_hoff).checked_sub(TUPLE_HEADER_LEN)?)?;
                let (prefix, suffix) = (
                    columns.get(..prefix_len)?,
                    &columns[columns.len().checked_sub(suffix_len)?..],
                );
                Some(whole(update.new_offnum, logged, &[bitmap, prefix, changed, suffix]))
            };
            rebuilt().into_iter().collect()
        }
        Kind::Heap(Heap::Inplace) => {
            let lp = main.field("offnum")?;
            let header_of =
                |bytes: &Vec<u8>| Some(bytes[..bytes.len() - columns_at(lp)?.len()].to_vec());
            let header = old.get(&lp).and_then(header_of);
            header.map(|header| (lp, [&header, data.remaining()].concat())).into_iter().collect()
        }
        _ => Tuples::new(),
    })
}
