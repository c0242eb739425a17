//! How far the server could discard undo, by the rule of `UndoDiscardOneLog`.

use std::iter;

use super::{Undo, UndoLog, reader::LogCursor};
use crate::{
    base::types::Xid,
    format::zheap::undo_log::{self, SEGMENT_LEN},
};

impl Undo {
    /// The offset and the xid of each transaction that a log keeps, up to the first that cannot be read.
    fn kept_transactions<'a>(&'a self, log: &'a UndoLog) -> impl Iterator<Item = (u64, Xid)> {
        let kept = log.meta.map_or(0..0, |meta| meta.discard..meta.insert);
        let mut cursor = LogCursor::new(self, log, 0..0);
        let mut next = Some(kept.start);
        iter::from_fn(move || {
            let offset = next.filter(|offset| kept.contains(offset))?;
            let head = cursor.record(undo_log::after_header(offset)).ok()?.head;
            let later =
                head.transaction.map(|own| own.urec_next).filter(|own| own.log() == log.number);
            next = later.map(|later| later.offset()).filter(|&later| later > offset);
            Some((offset, head.urec_xid))
        })
    }

    /// The oldest transaction of each log that has undo.
    pub fn oldest_transactions(&self) -> &[Xid] {
        let oldest = |log| Some(self.kept_transactions(log).next()?.1);
        self.oldest_transactions.get_or_init(|| self.logs.values().filter_map(oldest).collect())
    }

    /// For each of `horizons`, which go from old to new, the bytes of the files that the server deletes once no
    /// older transaction is needed. The result has one more element, for no horizon at all.
    pub fn deletable_lens(&self, horizons: &[Xid]) -> Vec<u64> {
        let mut lens = vec![0; horizons.len() + 1];
        for (log, meta) in self.logs.values().filter_map(|log| Some((log, log.meta?))) {
            let segments_before =
                |offset: u64| (offset / SEGMENT_LEN).saturating_sub(meta.discard / SEGMENT_LEN);
            // The server keeps one of them as the log's next segment.
            let recycled = u64::from(meta.end.saturating_sub(meta.insert) < SEGMENT_LEN);
            if segments_before(meta.insert) <= recycled {
                continue;
            }
            let mut transactions = self.kept_transactions(log).peekable();
            for (nth, len) in lens.iter_mut().enumerate() {
                let stop = horizons.get(nth).and_then(|&horizon| {
                    while transactions.next_if(|(_, xid)| xid.precedes(horizon)).is_some() {}
                    transactions.peek().map(|&(offset, _)| offset)
                });
                *len += segments_before(stop.unwrap_or(meta.insert)).saturating_sub(recycled)
                    * SEGMENT_LEN;
            }
        }
        lens
    }
}
