//! The report of `info`, and the lines at the top of other reports that say how current the
//! cluster's files are.

use std::io;

use super::{TextOutput, answer, fact, grid::Grid, or_unknown, paragraph, size, style};
use crate::{
    analysis::overview::{ClusterOverview, ClusterSummary, RepositoryOverview},
    base::types::{Quoted, printable},
    cluster::Via,
    datadir::{Activity, Unfinished, repository::BackupStatus},
    recovery::ReplaySummary,
};

const IF_CRASHED: &str =
    "Unfinished transactions count as running. If the server crashed, use --unfinished aborted.";

const AS_UNKNOWN: &str = "Unfinished transactions count as unknown. Use --unfinished to count them as running or aborted.";

fn replay_in_words(replay: ReplaySummary) -> String {
    let (time, lsn) = (or_unknown(replay.end_time), replay.end_lsn);
    match replay.complete {
        true => format!("Read as of {time} (LSN {lsn})."),
        false => format!("Some WAL is missing, so the replay stopped at {time} (LSN {lsn})."),
    }
}

fn activity_in_words(cluster: &ClusterSummary) -> String {
    let words = match cluster.activity {
        Activity::ShutDown => "shut down cleanly",
        Activity::Running => "running",
        Activity::Crashed => "crashed or stopped without a checkpoint",
        Activity::Standby => "a standby",
        Activity::Backup => "a base backup",
        Activity::Copied => "not shut down",
        Activity::Unknown => "in an unknown state",
    };
    cluster.backup.as_ref().map_or(words.into(), |label| format!("backup {}", printable(label)))
}

/// Writes the paragraphs of [`state_and_age_in_words`].
pub fn state_and_age(out: &mut dyn TextOutput, cluster: &ClusterSummary) -> io::Result<()> {
    state_and_age_in_words(cluster).iter().try_for_each(|sentences| paragraph(out, "", sentences))
}

/// Writes the cluster's version and state, and the time of its last checkpoint.
pub fn state(out: &mut dyn TextOutput, cluster: &ClusterSummary) -> io::Result<()> {
    let time = cluster.checkpoint_time.map(|time| format!(" Its last checkpoint was at {time}."));
    let time = cluster.replay.map(|replay| format!(" {}", replay_in_words(replay))).or(time);
    let state = format!("{}, {}.", cluster.server, activity_in_words(cluster));
    paragraph(out, "", &(state + &time.unwrap_or_default()))
}

/// One or two paragraphs: the cluster's version and state, how current its files are, and how
/// unfinished transactions are counted.
pub fn state_and_age_in_words(cluster: &ClusterSummary) -> Vec<String> {
    if let Some(time) = cluster.read_time {
        let (server, activity) = (&cluster.server, activity_in_words(cluster));
        let how = match cluster.via {
            Some(Via::Stats) => "The figures come from the server's statistics",
            _ => "Pages were read from shared buffers",
        };
        return vec![format!("{server}, {activity}. {how}, starting at {time}.")];
    }
    let time = or_unknown(cluster.checkpoint_time);
    if let Some(replay) = cluster.replay {
        let (server, activity) = (&cluster.server, activity_in_words(cluster));
        let state = format!("{server}, {activity}. {}", replay_in_words(replay));
        let unfinished = match (cluster.activity, cluster.unfinished) {
            (_, Some(Unfinished::Running)) if cluster.is_in_past => None,
            (Activity::Copied | Activity::Backup, Some(Unfinished::Running)) => Some(IF_CRASHED),
            (_, Some(Unfinished::Running)) => None,
            (_, Some(Unfinished::Aborted)) => Some("Unfinished transactions count as aborted."),
            (_, None) => Some(AS_UNKNOWN),
        };
        return [state].into_iter().chain(unfinished.map(String::from)).collect();
    }
    let figures = match cluster.activity {
        _ if cluster.control_crc_valid != Some(true) => {
            "pg_control is missing or damaged, so the age of the files is unknown.".into()
        }
        Activity::ShutDown => format!("The files are current as of {time}."),
        _ => format!("Figures are as of the checkpoint at {time}."),
    };
    let state = format!("{}, {}. {figures}", cluster.server, activity_in_words(cluster));
    let unfinished = match (cluster.activity, cluster.unfinished) {
        (Activity::ShutDown, Some(Unfinished::Aborted)) => return vec![state],
        (Activity::Running, Some(Unfinished::Running)) => {
            "Unfinished transactions count as running. Run CHECKPOINT first for the latest figures."
        }
        (_, Some(Unfinished::Running)) => IF_CRASHED,
        (_, Some(Unfinished::Aborted)) => {
            "Transactions count as aborted unless pg_xact or the WAL has their commit."
        }
        (_, None) => AS_UNKNOWN,
    };
    vec![state, unfinished.into()]
}

/// Writes the backups of a repository, and the times that `--at` can name.
pub fn repository(out: &mut dyn TextOutput, repository: &RepositoryOverview) -> io::Result<()> {
    let mut backups = Grid::new(&["backup", "kind", "time", "end LSN", ""]).with_widest_label(36);
    let mut whole = Vec::new();
    for backup in &repository.backups {
        let is_orphan = backup.prior.as_ref().is_some_and(|prior| !whole.contains(&prior));
        whole.extend((backup.is_finished() && !is_orphan).then_some(&backup.label));
        let remark = match backup.status {
            BackupStatus::Finished if is_orphan => "lacks its earlier backup".into(),
            BackupStatus::Finished => String::new(),
            status => status.to_string(),
        };
        backups.row([
            printable(&backup.label).to_string(),
            backup.kind.to_string(),
            or_unknown(backup.time),
            or_unknown(backup.end_lsn),
            style::paint(style::DOUBTFUL, remark),
        ]);
    }
    backups.write(out, "")?;
    writeln!(out)?;
    for span in &repository.spans {
        paragraph(
            out,
            "",
            &format!("--at reaches {}, on timeline {}.", span.reach, span.timeline),
        )?;
    }
    repository.spans.first().map_or(Ok(()), |_| writeln!(out))
}

/// Writes the report of `info`.
pub fn overview(out: &mut dyn TextOutput, overview: &ClusterOverview) -> io::Result<()> {
    let cluster = &overview.cluster;
    writeln!(out, "{}", style::strong(printable(&cluster.path)))?;
    state_and_age(out, cluster)?;
    if let Some(disk) = &overview.disk {
        writeln!(out)?;
        answer::disk(out, disk)?;
    }
    if cluster.control_crc_valid.is_some() {
        writeln!(out)?;
        write_control(out, cluster)?;
    }
    if let Some(reach) = cluster.wal_range {
        fact(out, "WAL covers", &reach.to_string())?;
    }
    let name = |name: &Option<String>| or_unknown(name.as_deref().map(Quoted));
    let size_or_absent = |present, bytes| {
        if present { size(bytes) } else { style::paint(style::DOUBTFUL, "absent") }
    };

    let mut databases = Grid::new(&["database", ">oid", ">size", "encoding", ">xid age", "path"])
        .with_widest_label(30);
    for database in &overview.databases {
        databases.row([
            name(&database.name),
            database.oid.to_string(),
            size_or_absent(database.present, database.size),
            or_unknown(database.encoding),
            or_unknown(database.xid_age),
            database.path.clone(),
        ]);
    }
    writeln!(out)?;
    databases.write(out, "")?;

    let mut tablespaces = Grid::new(&["tablespace", ">oid", ">size", "path"]).with_widest_label(30);
    for tablespace in &overview.tablespaces {
        let path = match &tablespace.location {
            Some(location) => format!("pg_tblspc/{} -> {}", tablespace.oid, printable(location)),
            None => tablespace.path.clone(),
        };
        tablespaces.row([
            name(&tablespace.name),
            tablespace.oid.to_string(),
            size_or_absent(tablespace.present, tablespace.size),
            path,
        ]);
    }
    writeln!(out)?;
    tablespaces.write(out, "")?;

    if !overview.prepared.is_empty() {
        let mut prepared = Grid::new(&["prepared transaction", ">xid", "database", "prepared"])
            .with_widest_label(40);
        for transaction in &overview.prepared {
            let gid = format!("'{}'", printable(&transaction.gid).replace('\'', "''"));
            prepared.row([
                gid,
                transaction.xid.to_string(),
                name(&transaction.database),
                or_unknown(transaction.prepared),
            ]);
        }
        writeln!(out)?;
        prepared.write(out, "")?;
    }
    Ok(())
}

/// Writes the fields that come from `pg_control`.
fn write_control(out: &mut dyn TextOutput, c: &ClusterSummary) -> io::Result<()> {
    let switch = |on: Option<bool>| or_unknown(on.map(|on| if on { "on" } else { "off" }));
    if c.control_crc_valid == Some(false) {
        fact(
            out,
            "pg_control",
            &style::paint(style::BAD, "has a wrong CRC, so the values below may be wrong"),
        )?;
    }
    let versions = [c.catalog_version_no, c.pg_control_version].map(or_unknown);
    fact(
        out,
        "Version",
        &format!("{}, catalog {}, pg_control {}", c.server, versions[0], versions[1]),
    )?;
    fact(out, "System id", &or_unknown(c.system_identifier.as_ref()))?;
    fact(out, "State", &or_unknown(c.state))?;
    fact(out, "Checksums", &switch(c.checksums))?;
    let [lsn, redo] = [c.checkpoint_lsn, c.redo_lsn].map(or_unknown);
    let (time, timeline) = (or_unknown(c.checkpoint_time), or_unknown(c.timeline_id));
    fact(out, "Checkpoint", &format!("{time} at {lsn}, redo from {redo}, timeline {timeline}"))?;
    let [next, oldest] = [c.next_xid, c.oldest_xid].map(or_unknown);
    let open = c.oldest_active_xid.map_or(String::new(), |xid| format!(", oldest active {xid}"));
    fact(
        out,
        "Transactions",
        &format!(
            "next {next} in epoch {}, oldest unfrozen {oldest}{open}",
            or_unknown(c.next_xid_epoch)
        ),
    )?;
    let [next, oldest] = [c.next_multixact_id, c.oldest_multi_xid].map(or_unknown);
    fact(out, "Multixacts", &format!("next {next}, oldest {oldest}"))?;
    if let Some(slots) = c.zheap_page_trans_slots {
        let oldest = c
            .oldest_xid_having_undo
            .map_or(String::new(), |xid| format!(", oldest xid with undo {xid}"));
        fact(out, "zheap", &format!("{slots} transaction slots on each page{oldest}"))?;
    }
    let (level, segment) = (or_unknown(c.wal_level), size(c.wal_segment_size.map(u64::from)));
    fact(
        out,
        "WAL",
        &format!(
            "level {level}, segments of {segment}, full-page writes {}",
            switch(c.full_page_writes)
        ),
    )
}
