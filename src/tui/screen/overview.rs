//! The databases and relations, in an order and through a filter.

use std::{cmp::Reverse, collections::HashMap};

use super::{Cursor, Prose};
use crate::{
    analysis::bloat::{Figures, SortKey},
    base::types::Fork,
    cluster::Engine,
    tui::place::{Place, Rel},
};

pub struct CensusLine {
    pub rel: Rel,
    /// Its label in lower case, for the filter.
    pub folded: String,
    /// Which of the census's databases.
    pub database: Option<usize>,
    /// What it is, in words.
    pub kind: String,
    pub engine: Option<Engine>,
    pub is_system: bool,
    /// Of its main fork.
    pub size: Option<u64>,
    pub measure: Option<Measure>,
}

#[derive(Clone, Default)]
pub struct Measure {
    pub figures: Figures,
    pub is_lower_bound: bool,
    /// Its chief cause of bloat, or why it could not be read.
    pub remark: Option<String>,
}

/// All that there is. Its measures fill in as the scan proceeds.
#[derive(Default)]
pub struct Census {
    pub currency: Prose,
    pub databases: Vec<String>,
    pub lines: Vec<CensusLine>,
    pub by_name: HashMap<Rel, usize>,
    pub has_cluster: bool,
    pub has_undo: bool,
    /// False for an archive.
    pub can_change: bool,
    /// Grows with every change.
    pub revision: u64,
}

impl Census {
    pub fn line(&self, rel: &Rel) -> Option<&CensusLine> {
        self.by_name.get(rel).map(|&nth| &self.lines[nth])
    }

    pub fn add_measures(&mut self, measures: Vec<(Rel, Measure)>) {
        for (rel, measure) in measures {
            if let Some(&nth) = self.by_name.get(&rel) {
                self.lines[nth].measure = Some(measure);
            }
        }
        self.revision += 1;
    }
}

#[derive(Clone)]
pub enum Subject {
    /// With the size of its relations, and their measures so far.
    Database(usize, u64, Measure),
    Relation(usize),
}

pub struct Overview {
    database: Option<String>,
    pub subjects: Vec<Subject>,
    pub cursor: Cursor,
    pub sort: SortKey,
    pub filter: String,
    pub with_system: bool,
    /// Of the census that it was arranged from.
    revision: Option<u64>,
}

impl Overview {
    pub fn new(database: Option<String>) -> Self {
        Self {
            database,
            subjects: Vec::new(),
            cursor: Cursor::default(),
            sort: SortKey::Size,
            filter: String::new(),
            with_system: false,
            revision: None,
        }
    }

    /// After a change of the order or the filter, the first row is the one of interest.
    pub fn change(&mut self, change: impl FnOnce(&mut Self)) {
        change(self);
        (self.revision, self.cursor.at) = (None, usize::MAX);
    }

    pub fn next_sort(&mut self) {
        self.sort = match self.sort {
            SortKey::Size => SortKey::Wasted,
            SortKey::Wasted => SortKey::Percent,
            SortKey::Percent => SortKey::Name,
            _ => SortKey::Size,
        };
    }

    pub fn target(&self, census: &Census) -> Option<Place> {
        Some(match *self.subjects.get(self.cursor.at)? {
            Subject::Database(nth, ..) => Place::Cluster(Some(census.databases[nth].clone())),
            Subject::Relation(nth) => census.lines[nth].rel.map(Fork::Main),
        })
    }

    /// The selection stays on its relation as the order changes, unless it is on the first.
    pub fn arrange(&mut self, census: &Census) {
        let is_new = self.revision.is_none();
        if self.revision.replace(census.revision) == Some(census.revision) {
            return;
        }
        let first_relation = |subjects: &[Subject]| {
            subjects.iter().position(|subject| matches!(subject, Subject::Relation(_)))
        };
        let kept = match self.subjects.get(self.cursor.at) {
            Some(&Subject::Relation(nth))
                if first_relation(&self.subjects) != Some(self.cursor.at) =>
            {
                Some(nth)
            }
            _ => None,
        };
        let (database, wanted) = (
            self.database
                .as_ref()
                .map(|name| census.databases.iter().position(|other| other == name)),
            self.filter.to_lowercase(),
        );
        let mut sums = vec![(0, Measure::default()); census.databases.len()];
        let mut shown = Vec::new();
        for (nth, line) in census.lines.iter().enumerate() {
            if let Some((size, sum)) = line.database.map(|nth| &mut sums[nth]) {
                *size += line.size.unwrap_or(0);
                sum.figures += line.measure.as_ref().map(|own| own.figures).unwrap_or_default();
                sum.is_lower_bound |= line.measure.as_ref().is_none_or(|own| own.is_lower_bound)
                    && line.size > Some(0);
            }
            if database.is_none_or(|database| database == line.database)
                && (self.with_system || !line.is_system || !wanted.is_empty())
                && line.folded.contains(&wanted)
            {
                shown.push(nth);
            }
        }
        let rank = |size: Option<u64>, measure: Option<&Measure>| match self.sort {
            SortKey::Size => Reverse(size),
            key => Reverse(
                measure.map(|measure| measure.figures.rank(key)).filter(|_| key != SortKey::Name),
            ),
        };
        // The census is in order of name, and a filter finds catalogs only after the rest.
        shown.sort_by_cached_key(|&nth| {
            let line = &census.lines[nth];
            (line.is_system && !self.with_system, rank(line.size, line.measure.as_ref()))
        });
        let is_listed = self.database.is_none() && wanted.is_empty() && sums.len() > 1;
        let mut sums: Vec<_> = sums.into_iter().enumerate().filter(|_| is_listed).collect();
        sums.sort_by_key(|(_, (size, sum))| rank(Some(*size), Some(sum)));

        let databases =
            sums.into_iter().map(|(nth, (size, sum))| Subject::Database(nth, size, sum));
        self.subjects = databases.chain(shown.into_iter().map(Subject::Relation)).collect();
        let is_kept =
            |subject: &Subject| matches!(*subject, Subject::Relation(nth) if Some(nth) == kept);
        let at = if is_new {
            first_relation(&self.subjects)
        } else {
            self.subjects.iter().position(is_kept)
        };
        self.cursor.at = at.unwrap_or(self.cursor.at).min(self.subjects.len().saturating_sub(1));
    }
}
