//! Compares the rows of tables, as text.
//!
//! A first read sums the hashes of the rows in buckets. If the sums differ, a second read collects
//! the rows of those buckets. So equal tables are read once, and need no temporary file.

use std::{collections::HashMap, io, ops::Range};

use twox_hash::XxHash3_128;

use super::{
    difference::{DiffError, Difference, DifferenceKind, Report},
    pairs::{RelationPair, Side},
    row_matching::RowMatcher,
};
use crate::{
    access::shared::rows::{ColumnValue, NamedTexts},
    analysis::{
        rows::{ExportPlanner, OutputRow, RowFormat, RowSink, RowsOptions, TableExport},
        schemas::SchemaOverrides,
    },
    base::progress::Progress,
    datadir::JobError,
};

/// In an encoded row, each value is its length and its text. These lengths stand for no text.
const NULL: u32 = u32::MAX;
const UNREAD: u32 = u32::MAX - 1;
const HASH_LEN: usize = size_of::<u128>();

/// For each bucket, the hashes of the rows here minus the hashes of the rows there.
type BucketSums = HashMap<u16, u128>;

impl From<io::Error> for DiffError {
    fn from(error: io::Error) -> Self {
        Self::Job(JobError::NoScratch(error))
    }
}

/// Reports the columns and the rows that differ. Returns the number of tables that were compared.
pub(super) fn compare(
    sides: &[Side; 2],
    pairs: &[RelationPair],
    memory: u64,
    report: &mut Report,
) -> Result<u64, DiffError> {
    let (overrides, options) = (SchemaOverrides::default(), RowsOptions::default());
    let planner = |nth: usize| {
        let (side, tables) =
            (&sides[nth], pairs.iter().map(|pair| pair[nth].clone()).collect::<Vec<_>>());
        side.selection.require_links(true);
        ExportPlanner::new(&side.selection, &tables, &overrides, &options, &side.input)
    };
    let (planners, mut compared) = ([planner(0)?, planner(1)?], 0);
    for pair in pairs {
        let plan = |nth: usize| {
            let mut exports = planners[nth].plan_each(&pair[nth..=nth])?;
            planners[nth].prepare(&mut exports).map(|()| exports.pop())
        };
        if let (Some(here), Some(there)) = (plan(0)?, plan(1)?) {
            TablePair::new([here, there]).compare(sides[0].input.progress, memory, report)?;
            compared += 1;
        }
    }
    Ok(compared)
}

struct TablePair<'a> {
    exports: [TableExport<'a>; 2],
    /// The names of the columns that both tables have.
    columns: Vec<String>,
    /// The names of the primary key's columns. It is empty if there is no key.
    key: Vec<String>,
}

fn column_names<'a>(export: &'a TableExport) -> impl Iterator<Item = &'a String> {
    export.schema.shown().map(|attribute| &attribute.name)
}

fn primary_key(export: &TableExport) -> Option<Vec<String>> {
    let mut indexes = export.relation.children.iter().filter_map(|child| child.index.as_ref());
    let index = indexes.find(|index| index.indisprimary)?;
    let name = |&attnum: &i16| {
        Some(export.schema.attributes.get(usize::try_from(attnum - 1).ok()?)?.name.clone())
    };
    index.indkey.iter().take(index.indnkeyatts.into()).map(name).collect()
}

impl<'a> TablePair<'a> {
    fn new(exports: [TableExport<'a>; 2]) -> Self {
        let is_there = |name: &&String| column_names(&exports[1]).any(|other| other == *name);
        let columns: Vec<_> = column_names(&exports[0]).filter(is_there).cloned().collect();
        let key = exports
            .iter()
            .filter_map(primary_key)
            .find(|key| key.iter().all(|name| columns.contains(name)));
        Self { exports, columns, key: key.unwrap_or_default() }
    }

    fn encoder<'s>(&self, side: usize, wanted: Option<&'s BucketSums>) -> RowEncoder<'s> {
        let position = |name| {
            column_names(&self.exports[side])
                .position(|own| own == name)
                .expect("both tables have it")
        };
        RowEncoder {
            columns: self.columns.iter().map(position).collect(),
            key: self.key.iter().map(position).collect(),
            wanted,
        }
    }

    fn compare(
        &self,
        progress: &dyn Progress,
        memory: u64,
        report: &mut Report,
    ) -> Result<(), DiffError> {
        let table = &self.exports[0].relation;
        for (export, kind) in
            self.exports.iter().zip([DifferenceKind::OnlyHere, DifferenceKind::OnlyThere])
        {
            for name in column_names(export).filter(|name| !self.columns.contains(name)) {
                report(Difference { column: Some(name.clone()), ..Difference::new(table, kind) })?;
            }
        }
        let sums = self.unequal_buckets(progress)?;
        if sums.is_empty() {
            return Ok(());
        }
        self.collect_rows(&sums, progress, memory)?.visit(|rows| {
            let mut unread = Vec::new();
            let [here, there] = rows.map(|row| row.map(|row| self.decode(&row, &mut unread)));
            report(Difference {
                here,
                there,
                key: self.key.clone(),
                unread,
                ..Difference::new(table, DifferenceKind::Row)
            })
        })
    }

    fn unequal_buckets(&self, progress: &dyn Progress) -> Result<BucketSums, JobError> {
        let mut sums = BucketSums::new();
        for (side, export) in self.exports.iter().enumerate() {
            export.run(&RowsOptions::default(), &self.encoder(side, None), progress, |bytes| {
                for hash in bytes.as_chunks().0.iter().map(|&hash| u128::from_le_bytes(hash)) {
                    let sum = sums.entry(bucket_of(hash)).or_default();
                    *sum = if side == 0 { sum.wrapping_add(hash) } else { sum.wrapping_sub(hash) };
                }
                progress.check_cancelled()
            })?;
        }
        sums.retain(|_, sum| *sum != 0);
        Ok(sums)
    }

    fn collect_rows(
        &self,
        sums: &BucketSums,
        progress: &dyn Progress,
        memory: u64,
    ) -> io::Result<RowMatcher> {
        let (mut matcher, options) = (
            RowMatcher::new(memory),
            RowsOptions { is_second_read: true, ..RowsOptions::default() },
        );
        for (side, export) in self.exports.iter().enumerate() {
            export.run(&options, &self.encoder(side, Some(sums)), progress, |mut bytes| {
                while let Some((head, rest)) = bytes.split_first_chunk::<{ 3 * HASH_LEN }>() {
                    let [hash, key_hash, len] =
                        [0, 1, 2].map(|nth| u128::from_le_bytes(head.as_chunks().0[nth]));
                    let row;
                    (row, bytes) = rest.split_at(len as usize);
                    matcher.add(side, hash, key_hash, row)?;
                }
                io::Result::Ok(())
            })?;
        }
        Ok(matcher)
    }

    fn decode(&self, mut row: &[u8], unread: &mut Vec<String>) -> NamedTexts {
        let mut next = |name: &String| {
            let (len, rest) = row.split_first_chunk().expect("each column was encoded");
            let len = u32::from_le_bytes(*len);
            let text = (len < UNREAD).then(|| &rest[..len as usize]);
            row = &rest[text.map_or(0, <[u8]>::len)..];
            unread.extend((len == UNREAD && !unread.contains(name)).then(|| name.clone()));
            text.map(|text| String::from_utf8_lossy(text).into_owned())
        };
        self.columns.iter().map(|name| (name.clone(), next(name))).collect()
    }
}

fn bucket_of(hash: u128) -> u16 {
    (hash >> 112) as u16
}

/// Writes the hash of each row. With `wanted`, it writes only the rows of those buckets, each as its
/// hash, the hash of its key, its length and its values.
struct RowEncoder<'a> {
    /// Positions among the columns that the table shows.
    columns: Vec<usize>,
    key: Vec<usize>,
    wanted: Option<&'a BucketSums>,
}

/// Appends some values of a row, and returns where they are.
fn encode(row: &OutputRow, positions: &[usize], out: &mut Vec<u8>) -> Range<usize> {
    let start = out.len();
    for &position in positions {
        let hex;
        let (len, text) = match row.values.get(row.values.schema.shown[position]) {
            ColumnValue::Null => (NULL, &[][..]),
            ColumnValue::Unread => (UNREAD, &[][..]),
            ColumnValue::Text(text) => (text.len() as u32, text),
            ColumnValue::Bytes(bytes) => {
                hex = format!("\\x{}", const_hex::encode(bytes));
                (hex.len() as u32, hex.as_bytes())
            }
        };
        out.extend_from_slice(&len.to_le_bytes());
        out.extend_from_slice(text);
    }
    start..out.len()
}

impl RowFormat for RowEncoder<'_> {
    fn row(&self, row: &OutputRow, sink: &mut RowSink) {
        let out = sink.bytes();
        let values = encode(row, &self.columns, out);
        let hash = XxHash3_128::oneshot(&out[values.clone()]);
        match self.wanted {
            Some(wanted) if wanted.contains_key(&bucket_of(hash)) => {
                let key = encode(row, &self.key, out);
                let key_hash =
                    if self.key.is_empty() { hash } else { XxHash3_128::oneshot(&out[key]) };
                out.truncate(values.end);
                let head = [hash, key_hash, values.len() as u128].map(u128::to_le_bytes);
                out.splice(values.start..values.start, head.into_iter().flatten());
            }
            Some(_) => out.truncate(values.start),
            None => {
                out.truncate(values.start);
                out.extend_from_slice(&hash.to_le_bytes());
            }
        }
    }
}
