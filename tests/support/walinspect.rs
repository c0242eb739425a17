//! pg_waldump's output, from the pg_walinspect of a running server that lacks pg_waldump. The two
//! share the code that describes records.

use serde_json::Value;

use super::server::{Server, rows};

/// A record's line. Each block reference is rewritten from pg_waldump's long form to its short form,
/// and each time gets six decimals and a zone's name.
const LINE: &str = r"
    format('rmgr: %-11s len (rec/tot): %6s/%6s, tx: %10s, lsn: %s, prev %s, desc: %s %s%s',
        resource_manager, record_length - fpi_length, record_length, xid, start_lsn, prev_lsn,
        record_type,
        regexp_replace(regexp_replace(description, '(:\d\d)(?:\.(\d+))?\+00', '\1.\2000000+00', 'g'),
                       '(\.\d{6})0*\+00', '\1 UTC', 'g'),
        (SELECT string_agg(', ' || part[1] || CASE part[2] WHEN ' fork main' THEN '' ELSE part[2] END
                           || part[3] || coalesce(' ' || part[4], ''), '')
         FROM regexp_matches(block_ref, '(blkref #\d+: rel \S+)( fork \w+)( blk \d+)(?: \((FPW[^)]*)\))?', 'g') part))
    FROM pg_get_wal_records_info";

const STATISTICS: &str = r#"
    format('%s %s (%s) %s (%s) %s (%s) %s (%s)', "resource_manager/record_type", count, count_percentage,
        record_size, record_size_percentage, fpi_size, fpi_size_percentage, combined_size, combined_size_percentage)
    FROM pg_get_wal_stats"#;

impl Server {
    /// pg_waldump's lines, or with `as_statistics` those of `--stats=record`. They cover the records
    /// from the start of the segment `first` that end at or before the LSN `end`.
    pub(super) fn walinspect(&self, first: &str, end: &str, as_statistics: bool) -> String {
        let client = &mut self.connect("postgres");
        client.batch_execute("CREATE EXTENSION IF NOT EXISTS pg_walinspect").unwrap();
        let start = format!(
            "(SELECT '0/0'::pg_lsn + segment_number * bytes_per_wal_segment
              FROM pg_split_walfile_name('{first}'), pg_control_init())"
        );
        let query = match as_statistics {
            true => format!("SELECT {STATISTICS}({start}, '{end}', true)"),
            false => format!("SELECT {LINE}({start}, '{end}')"),
        };
        let line = |row: Value| format!("{}\n", row["format"].as_str().unwrap());
        rows(client, &query).into_iter().map(line).collect()
    }
}
