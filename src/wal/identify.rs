//! Which server wrote some WAL, from its pages alone where need be.

use std::ops::ControlFlow;

use super::{Wal, cursor::Cursor, files::WalListing};
use crate::{
    base::{
        dialect::Dialect,
        types::{Lsn, LsnRange},
    },
    datadir::{DataDirectory, JobError},
    format::wal::{
        data::xlog::XlCheckPoint,
        kind::{Kind, XlogOp},
        page::{PAGE_LEN, PageHeader, Writer, is_segment_len},
    },
};

/// The files, and the pages of each, that vote. One damaged header must not decide.
const VOTERS: usize = 3;

/// The pages of the largest segment.
pub const ALL_PAGES: u64 = (1 << 30) / PAGE_LEN as u64;

const DEFAULT_SEGMENT_LEN: u64 = 16 << 20;

/// How much WAL is searched for a sign of the zheap forks.
const FORK_SEARCH_LEN: u64 = 16 << 20;

/// `home` is the cluster that the files lie in.
pub(super) fn writer(
    listing: &WalListing,
    home: Option<&DataDirectory>,
) -> Result<Writer, JobError> {
    let first = &listing.segments[0];
    let control = home.and_then(|home| home.recovery_control.as_ref());
    let refuse_page_len = |size: u32| match size.is_power_of_two() && size as usize != PAGE_LEN {
        true => Err(JobError::WalBlockSize { path: first.describe(), size }),
        false => Ok(()),
    };
    control.map_or(Ok(()), |control| refuse_page_len(control.xlog_blcksz))?;
    if let Some((home, control)) =
        home.zip(control).filter(|(_, control)| is_segment_len(control.xlog_seg_size.into()))
    {
        let (segment_len, system_identifier) =
            (control.xlog_seg_size.into(), Some(control.system_identifier));
        return Ok(Writer { dialect: home.dialect, segment_len, system_identifier });
    }
    let headers = sample(listing);
    let Some(magic) = commonest(headers.iter().map(|header| header.xlp_magic)) else {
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
    commonest(longs().map(|long| long.xlp_xlog_blcksz)).map_or(Ok(()), refuse_page_len)?;
    let claimed = longs().map(|long| u64::from(long.xlp_seg_size));
    let segment_len = commonest(claimed.filter(|&len| is_segment_len(len)))
        .or(first.stored_len().filter(|&len| is_segment_len(len)))
        .unwrap_or(DEFAULT_SEGMENT_LEN);
    Ok(Writer {
        dialect,
        segment_len,
        system_identifier: commonest(longs().map(|long| long.xlp_sysid)),
    })
}

fn sample(listing: &WalListing) -> Vec<PageHeader> {
    let of_files = |pages| {
        let of_each = listing.segments.iter().filter_map(|file| {
            let headers: Vec<_> =
                file.headers(pages).ok()?.take(VOTERS).map(|(_, header)| header).collect();
            (!headers.is_empty()).then_some(headers)
        });
        of_each.take(VOTERS).flatten().collect::<Vec<_>>()
    };
    Some(of_files(VOTERS as u64))
        .filter(|headers| !headers.is_empty())
        .unwrap_or_else(|| of_files(ALL_PAGES))
}

/// The earliest of those that tie.
fn commonest<T: Copy + PartialEq>(values: impl Iterator<Item = T>) -> Option<T> {
    let values: Vec<_> = values.collect();
    values
        .iter()
        .rev()
        .max_by_key(|value| values.iter().filter(|other| other == value).count())
        .copied()
}

/// A fork writes the page magic of its base, but has records of its own, and longer checkpoints.
pub fn stock_or_fork(wal: &Wal) -> Dialect {
    let stock = wal.writer.dialect;
    let Some(fork) = stock.forked() else { return stock };
    let start_lsn = wal.extent().start_lsn;
    let mut cursor = Cursor::new(wal);
    cursor.aim(LsnRange { start_lsn, end_lsn: Lsn(start_lsn.0.saturating_add(FORK_SEARCH_LEN)) });
    let mut found = None;
    while found.is_none() && !cursor.is_done() {
        cursor.read(|record| {
            let record_type = record.record_type;
            found = match record_type.kind {
                Kind::Xlog(XlogOp::CheckpointOnline | XlogOp::CheckpointShutdown) => {
                    Some(XlCheckPoint::read(&mut record.main_data(), fork).map_or(stock, |_| fork))
                }
                _ => record_type.rmgr.is_of_zheap().then_some(fork),
            };
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }
    found.unwrap_or(stock)
}
