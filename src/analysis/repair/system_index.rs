//! Builds the btree of a catalog or of a TOAST table. The server needs those before any SQL can rebuild them.

use std::io;

use super::copy::VirtualCopy;
use crate::{
    access::shared::salvage::PageSalvager,
    base::{
        scratch::SpillingLog,
        spilling_sort::SpillingSort,
        types::{BlockNumber, Fork, Locator, Tid},
    },
    cluster::{Block, Column, ForkFiles, PageReader, Relation},
    datum::{StoredRow, TypeStorage, array::Array},
    format::{decode::leaf_at, index::btree_writer::BtreeWriter, page::PageBytes},
};

/// The entries are sorted as numbers: this many bytes of the key, and then where the entry is kept.
const PREFIX_LEN: usize = 10;
const PLACE_BITS: u32 = 48;

/// Appends bytes that sort as a value of this type does in a catalog's index. `None` for any other type.
fn push_sortable(column: &Column, value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let word = || Some(u32::from_le_bytes(value.try_into().ok()?));
    match column.atttypid.0 {
        // bool and "char"
        16 | 18 => out.extend(value),
        // name and text
        19 | 25 => out.extend(value.iter().take_while(|&&byte| byte != 0).chain(&[0])),
        // int2 and int4
        21 => out.extend((u16::from_le_bytes(value.try_into().ok()?) ^ 1 << 15).to_be_bytes()),
        23 => out.extend((word()? ^ 1 << 31).to_be_bytes()),
        // regproc and oid
        24 | 26 => out.extend(word()?.to_be_bytes()),
        // oidvector: the shorter comes first.
        30 => {
            let elements = Array::read(value).ok()?.elements;
            out.extend((elements.natts() as u32).to_be_bytes());
            out.extend(
                elements
                    .remaining()
                    .chunks_exact(4)
                    .take(elements.natts())
                    .flat_map(|oid| oid.iter().rev()),
            );
        }
        // float4
        700 => out.extend(
            word().map(|bits| if bits >> 31 == 1 { !bits } else { bits | 1 << 31 })?.to_be_bytes(),
        ),
        _ => return None,
    }
    Some(())
}

/// An index on plain columns of a table.
pub struct SystemIndex<'a> {
    pub table: &'a Relation,
    pub table_columns: &'a [Column],
    pub indkey: &'a [i16],
    pub own_columns: &'a [Column],
}

impl SystemIndex<'_> {
    /// One entry as it is kept: the length of what sorts, those bytes with the TID at their end, and the stored key.
    fn entry(&self, row: &StoredRow, Tid { block, lp }: Tid) -> Option<Vec<u8>> {
        let (mut sortable, mut key) = (Vec::new(), Vec::new());
        for (&attnum, own) in self.indkey.iter().zip(self.own_columns) {
            let nth = usize::try_from(attnum - 1).ok()?;
            let value = row.value(nth)?.inline().ok()?;
            push_sortable(self.table_columns.get(nth)?, &value, &mut sortable)?;
            key.push((
                own.storage,
                Some(match own.storage.len {
                    TypeStorage::C_STRING => {
                        value.iter().take_while(|&&byte| byte != 0).chain(&[0]).copied().collect()
                    }
                    _ => row.0[nth].1.clone()?,
                }),
            ));
        }
        sortable.extend(block.to_be_bytes().into_iter().chain(lp.to_be_bytes()));
        let key = StoredRow(key).data();
        let lens = [sortable.len(), key.len()].map(|len| (len as u16).to_le_bytes());
        Some([lens.as_flattened(), &sortable, &key].concat())
    }

    /// Makes `file` the index of the table's live rows. Returns false if it cannot. Fails if `$TMPDIR` is full.
    pub fn build(
        &self,
        copy: &VirtualCopy,
        file: Locator,
        rows: &mut dyn PageSalvager,
        memory: u64,
    ) -> io::Result<bool> {
        let (mut entries, mut order) =
            (SpillingLog::keeping(memory as usize / 8), SpillingSort::new(memory / 8));
        let storages = self.table_columns.iter().map(|column| column.storage);
        if let Some(fork) = ForkFiles::open_without_findings(self.table, Fork::Main) {
            let mut pages = PageReader::new(&fork, 0..fork.block_count());
            for block in fork.blocks() {
                let Block::Sound(page) = pages.peek(block) else { continue };
                for (tid, columns) in page
                    .line_pointers()
                    .map(|(lp, _)| Tid { block, lp })
                    .filter_map(|tid| Some((tid, rows.row_at(&page, tid)?)))
                {
                    let Some(entry) = StoredRow::read(columns, storages.clone())
                        .ok()
                        .and_then(|row| self.entry(&row, tid))
                    else {
                        return Ok(false);
                    };
                    let mut number = [0; 16];
                    let len = PREFIX_LEN.min(leaf_at::<u16>(&entry, 0).into());
                    number[..len].copy_from_slice(&entry[4..][..len]);
                    order.extend(&[
                        u128::from_be_bytes(number) | u128::from(entries.append(&entry)?.start)
                    ])?;
                }
            }
        }
        copy.clear(file);
        let write =
            &mut |block: BlockNumber, page: &mut PageBytes| copy.write_page(file, block, page);
        let has_varwidth = self.own_columns.iter().any(|column| column.storage.len < 0);
        let mut writer = BtreeWriter::new(self.indkey.len() as u16, has_varwidth, write);
        let (mut group, mut prefix, mut outcome) = (Vec::<(Vec<u8>, Vec<u8>)>::new(), 0, Ok(true));
        let mut flush = |group: &mut Vec<(Vec<u8>, Vec<u8>)>| {
            group.sort_unstable();
            group.drain(..).all(|(sortable, key)| {
                let [a, b, c, d, e, f] = *sortable.last_chunk().expect("it ends with a TID");
                writer
                    .add(
                        &key,
                        Tid {
                            block: u32::from_be_bytes([a, b, c, d]),
                            lp: u16::from_be_bytes([e, f]),
                        },
                    )
                    .is_ok()
            })
        };
        order.visit(&mut |number| {
            let fits =
                std::mem::replace(&mut prefix, number >> PLACE_BITS) == prefix || flush(&mut group);
            let start = number as u64 & ((1 << PLACE_BITS) - 1);
            outcome = entries.read(start..start + 4).and_then(|lens| {
                let [sortable_len, key_len] = [0, 2].map(|at| u64::from(leaf_at::<u16>(&lens, at)));
                let mut sortable = entries.read(start + 4..start + 4 + sortable_len + key_len)?;
                let key = sortable.split_off(sortable_len as usize);
                group.push((sortable, key));
                Ok(fits)
            });
            matches!(outcome, Ok(true))
        })?;
        Ok(outcome? && flush(&mut group) && writer.finish(copy.dialect).is_ok())
    }
}
