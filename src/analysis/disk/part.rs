//! The parts into which the bytes of a data directory are divided.

use serde::{Serialize, Serializer};

use crate::{
    base::types::{Oid, named},
    cluster::{Persistence, Relation, RelationKind},
};

/// `pg_largeobject`, which has the contents of the large objects.
pub const PG_LARGEOBJECT: Oid = Oid(2613);

/// `pg_largeobject_metadata`, which has a row for each large object.
pub const PG_LARGEOBJECT_METADATA: Oid = Oid(2995);

/// The indexes of those two catalogs.
const LARGE_OBJECT_INDEXES: [Oid; 2] = [Oid(2683), Oid(2996)];

/// What a file is for. Every file belongs to exactly one part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskPart {
    Tables,
    Indexes,
    Toast,
    Catalogs,
    LargeObjects,
    Wal,
    Undo,
    Temporary,
    Logs,
    Orphans,
    Other,
}

named!(DiskPart {
    Tables => "tables",
    Indexes => "indexes",
    Toast => "toast",
    Catalogs => "catalogs",
    LargeObjects => "large_objects",
    Wal => "wal",
    Undo => "undo",
    Temporary => "temporary",
    Logs => "logs",
    Orphans => "orphans",
    Other => "other",
});

impl DiskPart {
    /// In the order of their declaration, so `part as usize` is a position in this array.
    pub const ALL: [Self; 11] = [
        Self::Tables,
        Self::Indexes,
        Self::Toast,
        Self::Catalogs,
        Self::LargeObjects,
        Self::Wal,
        Self::Undo,
        Self::Temporary,
        Self::Logs,
        Self::Orphans,
        Self::Other,
    ];

    /// The part that has the files of `relation`. The index of a TOAST table counts as TOAST.
    pub fn of(relation: &Relation) -> Self {
        let (Some(oid), Some(kind)) = (relation.identity.oid, relation.kind) else {
            return Self::Other;
        };
        let is_in_toast_schema = relation.identity.schema.as_deref() == Some("pg_toast");
        match oid {
            PG_LARGEOBJECT | PG_LARGEOBJECT_METADATA => Self::LargeObjects,
            _ if LARGE_OBJECT_INDEXES.contains(&oid) => Self::LargeObjects,
            _ if relation.is_system() => Self::Catalogs,
            _ if relation.persistence == Some(Persistence::Temporary) => Self::Temporary,
            _ if kind == RelationKind::Toast || is_in_toast_schema => Self::Toast,
            _ if kind == RelationKind::Index => Self::Indexes,
            _ => Self::Tables,
        }
    }

    /// The part's name in a report for people.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Toast => "TOAST",
            Self::Wal => "WAL",
            Self::LargeObjects => "large objects",
            _ => self.name(),
        }
    }
}

/// By how many bytes each part shrinks. A negative number is growth. JSON leaves out the zeros.
#[derive(Clone, Copy, Debug, Default)]
pub struct PartGains([i64; DiskPart::ALL.len()]);

impl PartGains {
    /// `len` bytes of one part.
    pub fn of(part: DiskPart, len: u64) -> Self {
        let mut gains = Self::default();
        gains.add(part, len, 0);
        gains
    }

    /// Adds files of `part` that go from `before` to `after` bytes.
    pub fn add(&mut self, part: DiskPart, before: u64, after: u64) {
        self.0[part as usize] += before.cast_signed() - after.cast_signed();
    }

    /// Adds `other`, part by part.
    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, len)| *sum += len);
    }

    /// Takes each part from `other` if it shrinks more there.
    pub fn raise_to(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, len)| *own = len.max(*own));
    }

    /// The sum over all parts. Zero if the disk would grow.
    pub fn total(&self) -> u64 {
        self.0.iter().sum::<i64>().max(0).cast_unsigned()
    }
}

impl Serialize for PartGains {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(DiskPart::ALL.iter().zip(self.0).filter(|&(_, len)| len != 0))
    }
}

crate::base::types::schema!(PartGains, { "type": "object", "additionalProperties": { "type": "integer" } });
