//! Writing `pg_control`. The parser in [`super::control`] tells where each field is.

use std::{ffi::c_char, ops::Range};

use super::{
    control::{ControlFile, DbState, FLOAT_FORMAT},
    decode::{RecordedField, Recorder},
    page::{BLOCK_SIZE, MAXALIGN},
    slru,
    wal::page::PAGE_LEN,
};
use crate::base::{
    dialect::Dialect,
    types::{Lsn, Time},
};

/// `PG_CONTROL_FILE_SIZE`.
const FILE_LEN: usize = 8192;

/// The fields of a stock server that was built and started with its defaults.
const DEFAULTS: [(&str, u64); 21] = [
    ("ThisTimeLineID", 1),
    ("fullPageWrites", 1),
    ("unloggedLSN", 1000),
    ("wal_level", 1),
    ("MaxConnections", 100),
    ("max_worker_processes", 8),
    ("max_wal_senders", 10),
    ("max_locks_per_xact", 64),
    ("maxAlign", MAXALIGN as u64),
    ("floatFormat", FLOAT_FORMAT.to_bits()),
    ("blcksz", BLOCK_SIZE as u64),
    ("relseg_size", 131_072),
    ("slru_pages_per_segment", slru::PAGES_PER_SEGMENT),
    ("xlog_blcksz", PAGE_LEN as u64),
    ("nameDataLen", 64),
    ("indexMaxKeys", 32),
    ("toast_max_chunk_size", 1996),
    ("loblksize", BLOCK_SIZE as u64 / 4),
    ("float4ByVal", 1),
    ("float8ByVal", 1),
    ("default_char_signedness", (c_char::MIN != 0) as u64),
];

/// A `pg_control` whose fields are set by the names that PostgreSQL gives them.
#[derive(Clone)]
pub struct ControlWriter {
    bytes: Vec<u8>,
    fields: Vec<RecordedField>,
}

impl ControlWriter {
    /// Starts from an existing file.
    pub fn of(file: &[u8], dialect: Dialect) -> Self {
        let (mut bytes, recorder) = (file.to_vec(), Recorder::default());
        bytes.resize(FILE_LEN, 0);
        ControlFile::read_traced(&bytes, dialect, &recorder).expect("the file has its full length");
        Self { bytes, fields: recorder.finish(0, "padding") }
    }

    /// Starts from the defaults, without a checkpoint.
    pub fn new(
        dialect: Dialect,
        system_identifier: u64,
        wal_segment_len: u64,
        has_checksums: bool,
    ) -> Self {
        let mut control = Self::of(&[], dialect);
        DEFAULTS.into_iter().for_each(|(name, value)| control.set(name, value));
        control.set("system_identifier", system_identifier);
        control.set("pg_control_version", dialect.control_version().into());
        control.set("catalog_version_no", dialect.catalog_version().into());
        control.set("xlog_seg_size", wal_segment_len);
        control.set("data_checksum_version", has_checksums.into());
        control.set("data_checksum_version_init", has_checksums.into());
        let nonce = control.place_of("mock_authentication_nonce");
        rand::fill(&mut control.bytes[nonce]);
        control
    }

    fn place_of(&self, name: &str) -> Range<usize> {
        let field = self.fields.iter().find(|field| field.name == name);
        field
            .map(|field| field.offset..field.offset + field.len)
            .expect("every version has the field")
    }

    /// Sets each field of this name. Some versions have none, and the checkpoint repeats two names.
    pub fn set(&mut self, name: &str, value: u64) {
        for field in self.fields.iter().filter(|field| field.name == name) {
            self.bytes[field.offset..][..field.len]
                .copy_from_slice(&value.to_le_bytes()[..field.len]);
        }
    }

    fn checkpoint_place(&self) -> Range<usize> {
        self.place_of("redo").start..self.place_of("unloggedLSN").start
    }

    /// The `CheckPoint` struct, which is also the main data of a checkpoint record.
    pub fn checkpoint(&self) -> &[u8] {
        &self.bytes[self.checkpoint_place()]
    }

    /// Makes the checkpoint record at `start`, whose main data is `checkpoint`, the last one.
    pub fn set_checkpoint(&mut self, start: Lsn, checkpoint: &[u8], state: DbState) {
        let place = self.checkpoint_place();
        let len = place.len().min(checkpoint.len());
        self.bytes[place][..len].copy_from_slice(&checkpoint[..len]);
        self.set("checkPoint", start.0);
        self.set("state", state.0.into());
    }

    /// Records a clean shutdown, now, whose checkpoint record starts at `start`.
    pub fn shut_down_at(&mut self, start: Lsn, timeline: u32) {
        let cleared = [
            "oldestActiveXid",
            "minRecoveryPoint",
            "minRecoveryPointTLI",
            "backupStartPoint",
            "backupEndPoint",
            "backupEndRequired",
        ];
        cleared.into_iter().for_each(|name| self.set(name, 0));
        self.set("state", DbState::SHUT_DOWN.0.into());
        self.set("time", Time::now().unix_seconds().cast_unsigned());
        self.set("checkPoint", start.0);
        self.set("redo", start.0);
        self.set("ThisTimeLineID", timeline.into());
        self.set("PrevTimeLineID", timeline.into());
    }

    /// The whole file, with its CRC.
    pub fn finish(mut self) -> Vec<u8> {
        let crc = crc32c::crc32c(&self.bytes[..self.place_of("crc").start]);
        self.set("crc", crc.into());
        self.bytes
    }
}
