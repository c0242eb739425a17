//! Reading and changing the counters in a cluster's last checkpoint.

use std::{fs, ops::Range};

use super::{
    server::{Server, rows, stdout_of},
    wal::segments,
};

/// What `pg_controldata` prints, under its labels, from the SQL functions of a running server.
const CONTROLDATA: &str = r#"
    SELECT pg_control_version AS "pg_control version number",
        catalog_version_no AS "Catalog version number",
        system_identifier::text AS "Database system identifier",
        CASE WHEN NOT pg_is_in_recovery() THEN 'in production' END AS "Database cluster state",
        checkpoint_lsn AS "Latest checkpoint location",
        redo_lsn AS "Latest checkpoint's REDO location",
        redo_wal_file AS "Latest checkpoint's REDO WAL file",
        timeline_id AS "Latest checkpoint's TimeLineID",
        next_xid AS "Latest checkpoint's NextXID",
        next_oid AS "Latest checkpoint's NextOID",
        next_multixact_id AS "Latest checkpoint's NextMultiXactId",
        oldest_xid AS "Latest checkpoint's oldestXID",
        oldest_active_xid AS "Latest checkpoint's oldestActiveXID",
        oldest_multi_xid AS "Latest checkpoint's oldestMultiXid",
        checkpoint_time AS "Time of latest checkpoint",
        current_setting('wal_level') AS "wal_level setting",
        database_block_size AS "Database block size",
        blocks_per_segment AS "Blocks per segment of large relation",
        bytes_per_wal_segment AS "Bytes per WAL segment",
        data_page_checksum_version AS "Data page checksum version"
    FROM pg_control_system(), pg_control_init(), pg_control_checkpoint()"#;

/// Places in the `pg_control` of PostgreSQL 19.
const CHECKPOINT_LSN: Range<usize> = 32..40;
const CHECKPOINT_COPY: Range<usize> = 40..136;
const CONTROL_CRC: usize = 308;

/// A checkpoint record has a header of 24 bytes, which ends in the CRC, and then 2 bytes that give
/// the length of its data.
const RECORD_CRC: Range<usize> = 20..24;
const RECORD_DATA: usize = 26;

/// A counter that `pg_resetwal` can set.
#[derive(Clone, Copy)]
pub enum Counter {
    Epoch,
    NextXid,
    OldestXid,
    NextOid,
    /// Both the next multixact and the oldest.
    Multixact,
    NextMultiOffset,
}

impl Counter {
    fn option(self, value: u64) -> [String; 2] {
        let (flag, value) = match self {
            Self::Epoch => ("-e", value.to_string()),
            Self::NextXid => ("-x", value.to_string()),
            Self::OldestXid => ("-u", value.to_string()),
            Self::NextOid => ("-o", value.to_string()),
            Self::Multixact => ("-m", format!("{value},{value}")),
            Self::NextMultiOffset => ("-O", value.to_string()),
        };
        [flag.into(), value]
    }

    /// Its offsets and lengths in the `CheckPoint` of PostgreSQL 19.
    fn places(self) -> &'static [(usize, usize)] {
        match self {
            Self::NextXid => &[(32, 4)],
            Self::Epoch => &[(36, 4)],
            Self::NextOid => &[(40, 4)],
            Self::Multixact => &[(44, 4), (64, 4)],
            Self::NextMultiOffset => &[(48, 8)],
            Self::OldestXid => &[(56, 4)],
        }
    }
}

impl Server {
    /// The output of `pg_controldata`. A server that lacks the program must be running.
    pub fn controldata(&self) -> String {
        if self.installation.is_full() {
            return stdout_of(&mut self.command("pg_controldata"));
        }
        let row = rows(&mut self.connect("postgres"), CONTROLDATA).remove(0);
        let lines = row.as_object().unwrap().iter();
        lines.map(|(label, value)| format!("{label}: {value}\n").replace('"', "")).collect()
    }

    /// Sets counters in a cluster that was shut down, as `pg_resetwal` does.
    pub fn set_counters(&self, counters: &[(Counter, u64)]) {
        if !self.installation.is_full() {
            return self.edit_checkpoint(counters);
        }
        let options = counters.iter().flat_map(|&(counter, value)| counter.option(value));
        stdout_of(self.command("pg_resetwal").args(options).arg(self.pgdata()));
    }

    /// Edits the checkpoint both in `pg_control` and in the WAL, from which the server takes it.
    fn edit_checkpoint(&self, counters: &[(Counter, u64)]) {
        assert_eq!(self.installation.major, 19, "the places are those of 19");
        let path = self.pgdata().join("global/pg_control");
        let mut control = fs::read(&path).unwrap();
        for &(counter, value) in counters {
            for &(offset, len) in counter.places() {
                let field = &mut control[CHECKPOINT_COPY][offset..offset + len];
                field.copy_from_slice(&value.to_le_bytes()[..len]);
            }
        }
        let crc = crc32c::crc32c(&control[..CONTROL_CRC]);
        control[CONTROL_CRC..][..4].copy_from_slice(&crc.to_le_bytes());
        fs::write(path, &control).unwrap();

        let lsn = u64::from_le_bytes(control[CHECKPOINT_LSN].try_into().unwrap());
        let wal = self.pgdata().join("pg_wal");
        let segment_len = wal.join(&segments(&wal)[0]).metadata().unwrap().len();
        let path = wal.join(format!("00000001{:016X}", lsn / segment_len));
        let mut segment = fs::read(&path).unwrap();
        // The record may go on after the header of the next page.
        let places: Vec<_> = ((lsn % segment_len) as usize..)
            .filter(|place| place % 8192 >= 24)
            .take(RECORD_DATA + CHECKPOINT_COPY.len())
            .collect();
        let mut record: Vec<_> = places.iter().map(|&place| segment[place]).collect();
        record[RECORD_DATA..].copy_from_slice(&control[CHECKPOINT_COPY]);
        let crc = crc32c::crc32c(&record[RECORD_CRC.end..]);
        let crc = crc32c::crc32c_append(crc, &record[..RECORD_CRC.start]);
        record[RECORD_CRC].copy_from_slice(&crc.to_le_bytes());
        places.into_iter().zip(record).for_each(|(place, byte)| segment[place] = byte);
        fs::write(path, segment).unwrap();
    }
}
