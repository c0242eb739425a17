//! From all the possible actions to a short list, in the order in which to do them.

use std::cmp::Reverse;

use super::action::AdvisedAction;
use crate::{
    analysis::bloat::diagnosis::Cause,
    base::{
        sort::{self, Sort},
        types::{Count, Identity, printable},
    },
};

/// An action for fewer bytes than this is never listed.
const MIN_STAKE: u64 = 256 << 10;

/// Nor is one for less than this fraction of the bytes that the report covers.
const MIN_FRACTION: u64 = 1000;

/// This many actions of one kind are each listed. If there are more, the small ones are merged.
const MAX_ALIKE: usize = 3;

/// How large the disk is, as far as that is known.
#[derive(Clone, Copy)]
pub struct DiskRoom {
    /// The bytes that the report covers.
    pub used: u64,
    pub free: Option<u64>,
}

impl DiskRoom {
    /// Less than this is too small to matter.
    pub fn min_stake(self) -> u64 {
        MIN_STAKE.max(self.used / MIN_FRACTION)
    }
}

/// The `candidates` that matter and the actions that they need, each once, with their ranks.
pub fn rank(mut candidates: Vec<AdvisedAction>, room: DiskRoom) -> Vec<AdvisedAction> {
    candidates.retain(|action| action.is_always_listed || action.stake >= room.min_stake());
    let mut waiting = with_prerequisites(candidates, room);
    waiting = merge_alike(waiting);
    waiting.order_by_key(|action| {
        Reverse((action.stake == u64::MAX, action.returns_len, action.stake))
    });

    // If nothing is known of the free space, the ticket's word is taken that the disk is full.
    let largest_need = waiting.iter().map(|action| action.spare_len).max().unwrap_or(0);
    let is_nearly_full = room.free.is_none_or(|free| free < largest_need || free < room.used / 10);
    let (mut ranked, mut free) = (Vec::<AdvisedAction>::new(), room.free);
    while !waiting.is_empty() {
        let fits = |action: &AdvisedAction| free.is_none_or(|free| action.spare_len <= free);
        let least_need = || (0..waiting.len()).min_by_key(|&nth| waiting[nth].spare_len);
        let mut next = (waiting.iter().position(|action| is_nearly_full && action.spare_len == 0))
            .or(waiting.iter().position(fits))
            .or_else(least_need)
            .unwrap_or(0);
        while let Some(first) = waiting.iter().position(|other| waiting[next].is_after(other)) {
            next = first;
        }
        let mut action = waiting.remove(next);
        if !fits(&action) {
            action.next_step = format!(
                "The disk may not have enough room for this action, so add space first. {}",
                action.next_step
            );
        }
        action.rank = ranked.len() + 1;
        action.after =
            ranked.iter().filter(|other| action.is_after(other)).map(|other| other.rank).collect();
        free = free.map(|free| free + action.returns_len);
        ranked.push(action);
    }
    ranked
}

impl AdvisedAction {
    /// Adds the same step, which was advised for another reason.
    fn join(&mut self, mut other: Self) {
        if other.returns_len > self.returns_len {
            std::mem::swap(self, &mut other);
        }
        self.returns_by_part.raise_to(&other.returns_by_part);
        (self.returns_len, self.stake) =
            (self.returns_by_part.total(), self.stake.max(other.stake));
        other.evidence.into_iter().for_each(|cause| self.add_cause(cause));
    }

    fn is_after(&self, other: &Self) -> bool {
        self.needs
            .iter()
            .any(|needed| needed.key == other.key || other.merged_keys.contains(&needed.key))
    }
}

/// Adds the actions that end a holder, once for each holder, and says how many tables each blocks.
fn with_prerequisites(candidates: Vec<AdvisedAction>, room: DiskRoom) -> Vec<AdvisedAction> {
    let mut releases = Vec::new();
    for action in candidates.iter().filter(|action| action.relation.name.is_some()) {
        let is_held = |cause: &&Cause| cause.code.depends_on_horizon();
        let held = action.evidence.iter().find(is_held).or(action.evidence.first());
        let needed = action.needs.iter().filter(|needed| needed.relation.name.is_none());
        releases.extend(needed.map(|needed| (needed.key.clone(), (needed.clone(), held.cloned()))));
    }
    let mut all = Vec::<AdvisedAction>::new();
    for action in candidates {
        match all
            .iter_mut()
            .filter(|_| action.group.is_none())
            .find(|known| known.key == action.key)
        {
            Some(known) => known.join(action),
            None => all.push(action),
        }
    }
    for (key, blocked) in sort::grouped(releases.into_iter()) {
        let position = all.iter().position(|known| known.key == key).unwrap_or_else(|| {
            all.push(AdvisedAction { stake: room.min_stake(), ..blocked[0].0.clone() });
            all.len() - 1
        });
        let causes = blocked
            .into_iter()
            .filter_map(|(_, cause)| Some((cause.as_ref()?.label.clone(), cause?)));
        let tables = sort::grouped(causes);
        all[position].summary += &format!(": it blocks VACUUM of {}", Count(tables.len(), "table"));
        let causes = tables.into_iter().filter_map(|(_, mut causes)| causes.pop());
        causes
            .filter(|cause| cause.code.depends_on_horizon())
            .for_each(|cause| all[position].add_cause(cause));
    }
    all
}

/// Merges the actions that do the same thing, for the same cause, in the same database. An action with
/// a quarter of its group's bytes stays apart.
fn merge_alike(actions: Vec<AdvisedAction>) -> Vec<AdvisedAction> {
    let (alike, mut merged): (Vec<_>, Vec<_>) =
        actions.into_iter().partition(|action| action.group.is_some());
    let key = |action: &AdvisedAction| {
        (
            action.group,
            action.relation.database.clone(),
            action.lock,
            action.causes.first().map(|code| code.name()),
        )
    };
    for (_, mut group) in sort::grouped(alike.into_iter().map(|action| (key(&action), action))) {
        group.order_by_key(|action| Reverse(action.stake));
        let total: u64 = group.iter().map(|action| action.stake).sum();
        let large = group.iter().take_while(|action| action.stake * 4 > total).count();
        if group.len() > MAX_ALIKE && group.len() > large + 1 {
            let small = group.split_off(large);
            group.extend(merge(small, large > 0));
        }
        merged.extend(group);
    }
    merged
}

/// One action that does all of `actions` in turn.
fn merge(actions: Vec<AdvisedAction>, has_larger: bool) -> Option<AdvisedAction> {
    let (count, mut rest) = (actions.len(), actions.into_iter());
    let mut all = rest.next()?;
    let (verb, noun) = all.group?;
    let place = all.relation.database.as_ref().map(|name| format!(" in {}", printable(name)));
    let count =
        Count(count, noun).to_string().replacen(' ', if has_larger { " more " } else { " " }, 1);
    all.summary = format!("{verb} {count}{}", place.unwrap_or_default());
    all.relation = Identity { database: all.relation.database, ..Identity::default() };
    for action in rest {
        // The WAL of the earlier steps is still there, and the bytes that they returned are free.
        let need = (all.wal_len + action.spare_len).saturating_sub(all.returns_len);
        all.wal_len += action.wal_len;
        all.spare_len = all.spare_len.max(need).max(all.wal_len);
        all.returns_by_part.merge(&action.returns_by_part);
        all.returns_len = all.returns_by_part.total();
        all.returns_is_estimate |= action.returns_is_estimate;
        all.stake += action.stake;
        all.sql.extend(
            action
                .sql
                .into_iter()
                .filter(|statement| !all.sql.iter().take(3).any(|known| known == statement))
                .collect::<Vec<_>>(),
        );
        all.commands.extend(action.commands);
        all.merged_keys.insert(action.key);
        action.evidence.into_iter().for_each(|cause| all.add_cause(cause));
        let is_new = |needed: &AdvisedAction| {
            needed.group.is_some() || !all.needs.iter().any(|known| known.key == needed.key)
        };
        all.needs.extend(action.needs.into_iter().filter(is_new).collect::<Vec<_>>());
    }
    Some(all)
}
