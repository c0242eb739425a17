//! What is left out when a rebuilt page is compared with the server's image.

use crate::{
    base::types::Fork,
    format::{
        decode::Silent,
        index::brin::{BrinSpecial, REVMAP_PAGE},
        mask,
        page::{BLOCK_SIZE, HEADER_LEN, Page, PageBytes},
        wal::{
            kind::{GinOp, RecordKind},
            record::{BlockRef, WalRecord},
        },
    },
    recovery::redo::gist::completes_split_of,
};

/// Clears what a server changes without a record. The server's own masks also hide the lock bits of
/// a tuple, the whole visibility map, every NSN of GiST, and all of a deleted GIN page. These masks
/// leave those to be compared.
pub fn mask(record: &WalRecord, block: &BlockRef, bytes: &mut PageBytes) {
    let before = *bytes;
    let page = &Page::new(&before);
    mask::header(bytes);
    match record.record_type.kind {
        _ if block.fork == Fork::Vm => {}
        RecordKind::Btree(_) => mask::btree(page, bytes),
        RecordKind::Hash(_) => mask::hash(page, bytes),
        RecordKind::Heap(_) | RecordKind::Heap2(_) | RecordKind::Sequence(_) => {
            mask::heap(page, bytes)
        }
        // The server leaves the old contents on a page that leaves the pending list.
        RecordKind::Gin(GinOp::DeleteListpage) if block.id > 0 => {
            mask::contents(page, bytes);
            bytes[page.special().start..BLOCK_SIZE - 2].fill(0);
        }
        RecordKind::Gin(operation) => {
            mask::gin_gap(page, bytes);
            // A deleted page keeps its deleting xid in pd_prune_xid.
            if operation == GinOp::DeletePage {
                bytes[20..HEADER_LEN].copy_from_slice(&before[20..HEADER_LEN]);
            }
        }
        RecordKind::Gist(_) => {
            mask::gist(page, bytes);
            // The page's next image has them.
            if completes_split_of(record, block) {
                mask::gist_split_marks(bytes);
            }
        }
        RecordKind::Brin(_) => mask::brin(page, bytes),
        _ if is_range_map(page) => {}
        _ => mask::gap(page, bytes),
    }
}

/// BRIN's range map has its contents in the gap, and a record of any kind may have an image of it.
fn is_range_map(page: &Page) -> bool {
    BrinSpecial::of(page, Silent).is_some_and(|own| own.type_ == REVMAP_PAGE)
}
