//! Finding out which server wrote some WAL, from the page headers alone if necessary.

use std::ops::ControlFlow;

use super::{Wal, cursor::RecordCursor, files::WalListing};
use crate::{
    base::{
        dialect::Dialect,
        types::{Lsn, LsnRange},
    },
    datadir::{DataDirectory, JobError},
    format::wal::{
        data::xlog::XlCheckPoint,
        kind::{RecordKind, XlogOp},
        page::{PAGE_LEN, WalIdentity, WalPageHeader, is_segment_len},
    },
};

/// How many files are sampled, and how many pages of each. One damaged header must not decide.
const SAMPLE_COUNT: usize = 3;

/// The number of pages in the largest possible segment.
pub const ALL_PAGES: u64 = (1 << 30) / PAGE_LEN as u64;

const DEFAULT_SEGMENT_LEN: u64 = 16 << 20;

/// How much WAL is searched for a sign of the zheap forks.
const FORK_SEARCH_LEN: u64 = 16 << 20;

/// Identifies the cluster that wrote the files. `directory` is the data directory that they lie in, if
/// any.
pub(super) fn writer(
    listing: &WalListing,
    directory: Option<&DataDirectory>,
) -> Result<WalIdentity, JobError> {
    let first = &listing.segments[0];
    let control = directory.and_then(|directory| directory.recovery_control.as_ref());
    let refuse_page_len = |size: u32| match size.is_power_of_two() && size as usize != PAGE_LEN {
        true => Err(JobError::WalBlockSize { path: first.describe(), size }),
        false => Ok(()),
    };
    control.map_or(Ok(()), |control| refuse_page_len(control.xlog_blcksz))?;
    if let Some((directory, control)) =
        directory.zip(control).filter(|(_, control)| is_segment_len(control.xlog_seg_size.into()))
    {
        let (segment_len, system_identifier) =
            (control.xlog_seg_size.into(), Some(control.system_identifier));
        return Ok(WalIdentity { dialect: directory.dialect, segment_len, system_identifier });
    }
    let headers = sample(listing);
    let Some(magic) = most_frequent(headers.iter().map(|header| header.xlp_magic)) else {
        first.open().map_err(|cause| JobError::from_io(first.describe(), cause))?;
        return Err(JobError::NoWal {
            path: first.describe(),
            cause: "it has no page with a WAL header",
        });
    };
    let dialect = Dialect::from_wal_magic(magic).ok_or_else(|| JobError::UnknownVersion {
        path: first.describe(),
        version: format!("WAL with the page magic {magic:04X}"),
    })?;
    let longs = || headers.iter().filter_map(|header| header.long);
    most_frequent(longs().map(|long| long.xlp_xlog_blcksz)).map_or(Ok(()), refuse_page_len)?;
    let claimed = longs().map(|long| u64::from(long.xlp_seg_size));
    let segment_len = most_frequent(claimed.filter(|&len| is_segment_len(len)))
        .or(first.stored_len().filter(|&len| is_segment_len(len)))
        .unwrap_or(DEFAULT_SEGMENT_LEN);
    Ok(WalIdentity {
        dialect,
        segment_len,
        system_identifier: most_frequent(longs().map(|long| long.xlp_sysid)),
    })
}

fn sample(listing: &WalListing) -> Vec<WalPageHeader> {
    let of_files = |pages| {
        let of_each = listing.segments.iter().filter_map(|file| {
            let headers: Vec<_> =
                file.headers(pages).ok()?.take(SAMPLE_COUNT).map(|(_, header)| header).collect();
            (!headers.is_empty()).then_some(headers)
        });
        of_each.take(SAMPLE_COUNT).flatten().collect::<Vec<_>>()
    };
    Some(of_files(SAMPLE_COUNT as u64))
        .filter(|headers| !headers.is_empty())
        .unwrap_or_else(|| of_files(ALL_PAGES))
}

/// The most frequent value. In a tie, the one that comes first.
fn most_frequent<T: Copy + PartialEq>(values: impl Iterator<Item = T>) -> Option<T> {
    let values: Vec<_> = values.collect();
    values
        .iter()
        .rev()
        .max_by_key(|value| values.iter().filter(|other| other == value).count())
        .copied()
}

/// Tells a zheap fork from the release that it is based on. Both write the same page magic, but a
/// fork has records of its own, and longer checkpoints.
pub fn stock_or_fork(wal: &Wal) -> Dialect {
    let stock = wal.writer.dialect;
    let Some(fork) = stock.zheap_fork() else { return stock };
    let start_lsn = wal.extent().start_lsn;
    let mut cursor = RecordCursor::new(wal);
    cursor.seek(LsnRange { start_lsn, end_lsn: Lsn(start_lsn.0.saturating_add(FORK_SEARCH_LEN)) });
    let mut found = None;
    while found.is_none() && !cursor.is_done() {
        cursor.read(|record| {
            let record_type = record.record_type;
            found = match record_type.kind {
                RecordKind::Xlog(XlogOp::CheckpointOnline | XlogOp::CheckpointShutdown) => {
                    Some(XlCheckPoint::read(&mut record.main_data(), fork).map_or(stock, |_| fork))
                }
                _ => record_type.rmgr.is_of_zheap().then_some(fork),
            };
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }
    found.unwrap_or(stock)
}
