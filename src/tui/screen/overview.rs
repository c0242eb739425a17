//! The first screen: a sorted and filtered list of databases and relations.

use std::cmp::Reverse;

use super::{ListCursor, MeasuredBloat, RelationList};
use crate::{
    analysis::bloat::SortKey,
    base::{sort::Sort, types::Fork},
    tui::place::Place,
};

/// One line of the overview.
#[derive(Clone)]
pub enum OverviewRow {
    /// An index into [`RelationList::databases`], with the total size of the database's relations
    /// and their bloat so far.
    Database(usize, u64, MeasuredBloat),
    /// An index into [`RelationList::relations`].
    Relation(usize),
}

/// The rows of the overview, and the settings that choose and order them.
pub struct Overview {
    /// The database to show. `None` for all.
    database: Option<String>,
    pub rows: Vec<OverviewRow>,
    pub cursor: ListCursor,
    pub sort: SortKey,
    pub filter: String,
    /// Whether system catalogs are shown even without a filter.
    pub with_system: bool,
    /// The revision of the [`RelationList`] that `rows` was built from.
    revision: Option<u64>,
}

impl Overview {
    /// An overview sorted by size. It has no rows until [`Self::arrange`] is called.
    pub fn new(database: Option<String>) -> Self {
        Self {
            database,
            rows: Vec::new(),
            cursor: ListCursor::default(),
            sort: SortKey::Size,
            filter: String::new(),
            with_system: false,
            revision: None,
        }
    }

    /// Switches to the next order: size, wasted bytes, wasted percentage, name.
    pub fn next_sort(&mut self) {
        self.sort = match self.sort {
            SortKey::Size => SortKey::Wasted,
            SortKey::Wasted => SortKey::Percent,
            SortKey::Percent => SortKey::Name,
            _ => SortKey::Size,
        };
        self.invalidate();
    }

    /// Shows or hides the system catalogs.
    pub fn toggle_system(&mut self) {
        self.with_system ^= true;
        self.invalidate();
    }

    /// Shows only the relations whose name contains `filter`, ignoring case.
    pub fn set_filter(&mut self, filter: &str) {
        self.filter = filter.into();
        self.invalidate();
    }

    /// Makes the next [`Self::arrange`] build the rows again, and select the first relation.
    fn invalidate(&mut self) {
        (self.revision, self.cursor.at) = (None, usize::MAX);
    }

    /// The place that Enter opens: a database's overview, or a relation's map.
    pub fn target(&self, relation_list: &RelationList) -> Option<Place> {
        Some(match *self.rows.get(self.cursor.at)? {
            OverviewRow::Database(nth, ..) => {
                Place::Cluster(Some(relation_list.databases[nth].clone()))
            }
            OverviewRow::Relation(nth) => relation_list.relations[nth].rel.map(Fork::Main),
        })
    }

    /// Builds the rows again if the list or the settings have changed. The cursor stays on its
    /// relation as the order changes, unless it is on the first relation.
    pub fn arrange(&mut self, relation_list: &RelationList) {
        let is_new = self.revision.is_none();
        if self.revision.replace(relation_list.revision) == Some(relation_list.revision) {
            return;
        }
        let first_relation = |rows: &[OverviewRow]| {
            rows.iter().position(|row| matches!(row, OverviewRow::Relation(_)))
        };
        let kept = match self.rows.get(self.cursor.at) {
            Some(&OverviewRow::Relation(nth))
                if first_relation(&self.rows) != Some(self.cursor.at) =>
            {
                Some(nth)
            }
            _ => None,
        };
        let (database, wanted) = (
            self.database
                .as_ref()
                .map(|name| relation_list.databases.iter().position(|other| other == name)),
            self.filter.to_lowercase(),
        );
        let mut sums = vec![(0, MeasuredBloat::default()); relation_list.databases.len()];
        let mut shown = Vec::new();
        for (nth, relation) in relation_list.relations.iter().enumerate() {
            if let Some((size, sum)) = relation.database.map(|nth| &mut sums[nth]) {
                *size += relation.size.unwrap_or(0);
                sum.figures += relation.bloat.as_ref().map(|own| own.figures).unwrap_or_default();
                sum.is_lower_bound |= relation.bloat.as_ref().is_none_or(|own| own.is_lower_bound)
                    && relation.size > Some(0);
            }
            if database.is_none_or(|database| database == relation.database)
                && (self.with_system || !relation.is_system || !wanted.is_empty())
                && relation.lowercase_label.contains(&wanted)
            {
                shown.push(nth);
            }
        }
        let rank = |size: Option<u64>, bloat: Option<&MeasuredBloat>| match self.sort {
            SortKey::Size => Reverse(size),
            key => {
                Reverse(bloat.map(|bloat| bloat.figures.rank(key)).filter(|_| key != SortKey::Name))
            }
        };
        // The sort is stable, so ties stay in order of name. Hidden catalogs that a filter finds
        // come last.
        shown.order_by_cached_key(|&nth| {
            let relation = &relation_list.relations[nth];
            (relation.is_system && !self.with_system, rank(relation.size, relation.bloat.as_ref()))
        });
        let is_listed = self.database.is_none() && wanted.is_empty() && sums.len() > 1;
        let mut sums: Vec<_> = sums.into_iter().enumerate().filter(|_| is_listed).collect();
        sums.order_by_key(|(_, (size, sum))| rank(Some(*size), Some(sum)));

        let databases =
            sums.into_iter().map(|(nth, (size, sum))| OverviewRow::Database(nth, size, sum));
        self.rows = databases.chain(shown.into_iter().map(OverviewRow::Relation)).collect();
        let is_kept =
            |row: &OverviewRow| matches!(*row, OverviewRow::Relation(nth) if Some(nth) == kept);
        let at =
            if is_new { first_relation(&self.rows) } else { self.rows.iter().position(is_kept) };
        self.cursor.at = at.unwrap_or(self.cursor.at).min(self.rows.len().saturating_sub(1));
    }
}
