//! `bloat --prometheus`: gauges in Prometheus's text format. What is unknown has no sample.

use std::io::{self, Write};

use prometheus::{Encoder, GaugeVec, Opts, Registry, TextEncoder};

use crate::{
    analysis::{
        bloat::{Entry, Node, Report},
        inventory::RelationDescription,
        overview::ClusterSummary,
    },
    base::types::{Identity, printable},
};

type Figure = fn(&Entry) -> Option<u64>;

const FIGURES: [(&str, &str, Figure); 8] = [
    ("size", "The size of the main fork.", |entry| Some(entry.space()?.total())),
    ("live", "Live tuples.", |entry| Some(entry.read_space()?.live)),
    ("dead", "Dead tuples.", |entry| Some(entry.read_space()?.dead)),
    ("free", "Free space.", |entry| Some(entry.read_space()?.free)),
    ("unknown", "What could not be read or judged.", |entry| Some(entry.space()?.unknown)),
    ("wasted", "Dead and free, less what fillfactor keeps free.", Entry::wasted_len),
    ("rebuild", "The size after VACUUM FULL or REINDEX.", Entry::rebuild_len),
    ("pinned", "Dead tuples that VACUUM cannot remove yet.", |entry| match entry {
        Entry::Table(record) => Some(record.prediction.now?.pinned_len),
        _ => None,
    }),
];

struct Gauges(Registry);

impl Gauges {
    fn add<const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; N],
        samples: impl Iterator<Item = ([String; N], Option<u64>)>,
    ) {
        let gauge = GaugeVec::new(Opts::new(format!("pgstrata_{name}"), help), &labels)
            .expect("its names are valid");
        for (values, sample) in samples.filter_map(|(values, sample)| Some((values, sample?))) {
            gauge
                .with_label_values(&values.each_ref().map(|value| printable(value)))
                .add(sample as f64);
        }
        self.0.register(Box::new(gauge)).expect("no two have one name");
    }
}

fn names(identity: &Identity) -> [String; 3] {
    [&identity.database, &identity.schema, &identity.name]
        .map(|name| name.clone().unwrap_or_default())
}

pub fn write(
    out: &mut impl Write,
    cluster: Option<&ClusterSummary>,
    report: &Report,
    nodes: &[&Node],
) -> io::Result<()> {
    let gauges = Gauges(Registry::new());
    let time = cluster.and_then(|cluster| cluster.checkpoint_time?.unix_seconds().try_into().ok());
    gauges.add(
        "checkpoint_timestamp_seconds",
        "When the last checkpoint was.",
        [],
        [([], time)].into_iter(),
    );

    // A partitioned table is the sum of its partitions, and would be counted twice.
    let stored = || {
        nodes
            .iter()
            .flat_map(|node| node.entries())
            .filter(|entry| !matches!(entry, Entry::Partitioned(_)))
    };
    let labels = |RelationDescription { identity, kind, label, .. }: &RelationDescription| {
        let [database, schema, _] = names(identity);
        let name = identity.name.as_ref().unwrap_or(label).clone();
        [database, schema, name, kind.map_or("", |kind| kind.name()).into()]
    };
    for (name, help, figure) in FIGURES {
        let samples = stored().map(|entry| (labels(entry.description()), figure(entry)));
        gauges.add(
            &format!("relation_{name}_bytes"),
            help,
            ["database", "schema", "name", "kind"],
            samples,
        );
    }

    let causes = report.causes_of(nodes).into_iter().map(|cause| {
        let [database, schema, name] = names(&cause.relation);
        ([database, schema, name, cause.code.to_string()], Some(cause.len.unwrap_or(0)))
    });
    gauges.add(
        "cause_bytes",
        "What a cause accounts for, or 0 for one that has no size.",
        ["database", "schema", "name", "code"],
        causes,
    );

    let blockers = || {
        report.blockers.iter().map(|blocker| {
            let name =
                blocker.name.clone().or(blocker.xid.map(|xid| xid.to_string())).unwrap_or_default();
            ([blocker.kind.to_string(), name, blocker.verdict.to_string()], blocker)
        })
    };
    let labels = ["kind", "name", "verdict"];
    let pinned = blockers().map(|(labels, blocker)| (labels, Some(blocker.pinned_len)));
    gauges.add("blocker_pinned_bytes", "The dead tuples that a blocker keeps.", labels, pinned);
    let ages = blockers().map(|(labels, blocker)| (labels, blocker.xid_age.map(u64::from)));
    gauges.add("blocker_xid_age", "Transactions from its xid to the checkpoint.", labels, ages);

    let mut text = Vec::new();
    TextEncoder::new().encode(&gauges.0.gather(), &mut text).expect("a Vec takes any bytes");
    out.write_all(&text)
}
