//! The pages of one chain, and the sums that they keep up in its tally.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use crate::chain::reading::{Mark, Onward, Sheet};
use crate::chain::tally::{Tail, Tally};

/// Failed positions that a chain remembers. The farthest give way; the hole still shows.
pub const MAX_FAILURES: usize = 256;

/// Most chains never get a second page, and need no tables until they do.
#[derive(Default)]
pub enum Pages {
    #[default]
    None,
    One(u64, Box<Sheet>),
    Many(Box<Tables>),
}

#[derive(Default)]
pub struct Tables {
    sheets: BTreeMap<u64, Box<Sheet>>,
    failures: BTreeSet<u64>,
    ids: Bag,
    contents: Bag,
    totals: Bag,
}

/// A set that counts references, so that a page read again can take its values back out.
#[derive(Default)]
struct Bag {
    once: HashSet<u64>,
    again: HashMap<u64, u32>,
}

impl Pages {
    pub fn has(&self, start: u64) -> bool {
        self.sheet(start).is_some()
    }

    /// The ids of this page that another has too.
    pub fn repeated_at(&self, start: u64) -> Vec<u64> {
        let (Self::Many(tables), Some(sheet)) = (self, self.sheet(start)) else { return Vec::new() };
        sheet.ids.iter().copied().filter(|id| tables.ids.again.contains_key(id)).collect()
    }

    pub fn has_tables(&self) -> bool {
        matches!(self, Self::Many(_))
    }

    pub fn via(&self, start: u64) -> Option<u64> {
        self.sheet(start).map(|sheet| sheet.via)
    }

    /// Whether the failure counts. One at a page already read, or past the end, does not.
    pub fn fail(&mut self, tally: &mut Tally, start: u64, loses_page: bool) -> bool {
        tally.lost |= loses_page;
        if self.has(start) || start < tally.covered || is_past_the_end(tally, start) {
            return false;
        }
        let failures = &mut self.tables().failures;
        failures.insert(start);
        if failures.len() > MAX_FAILURES {
            failures.pop_last();
        }
        tally.failed_at = failures.first().copied();
        true
    }

    /// Whether the page counts.
    pub fn add(&mut self, tally: &mut Tally, start: u64, sheet: Box<Sheet>) -> bool {
        let unreadable = sheet.marks.has(Mark::Unreadable);
        if unreadable && self.has(start) {
            return false;
        }
        if tally.pages == 0 || tally.pages == 1 && start == 0 && self.has(0) {
            *tally =
                Tally { started: tally.started, touched: tally.touched, counted: tally.counted, ..Tally::default() };
            sum(tally, &sheet, 1);
            (tally.rows, tally.distinct, tally.totals) = (sheet.records, tally.listed, sheet.total.is_some().into());
            tally.covered = if start == 0 { sheet.end } else { 0 };
            tally.tail = tail(start, &sheet);
            *self = Self::One(start, sheet);
            return true;
        }
        let tables = self.tables();
        let is_stale = sheet.records > 0 && tables.contents.once.contains(&sheet.content);
        if is_past_the_end(tally, start) && (sheet.records == 0 && !unreadable || is_stale) {
            return false;
        }
        tables.put(tally, start, sheet, is_stale);
        true
    }

    fn sheet(&self, start: u64) -> Option<&Sheet> {
        match self {
            Self::None => None,
            Self::One(at, sheet) => (*at == start).then_some(sheet),
            Self::Many(tables) => tables.sheets.get(&start).map(Box::as_ref),
        }
    }

    fn tables(&mut self) -> &mut Tables {
        if !matches!(self, Self::Many(_)) {
            let mut tables = Box::<Tables>::default();
            if let Self::One(start, sheet) = std::mem::take(self) {
                tables.insert(&mut Tally::default(), start, sheet);
            }
            *self = Self::Many(tables);
        }
        match self {
            Self::Many(tables) => tables,
            _ => self.tables(),
        }
    }
}

impl Tables {
    fn put(&mut self, tally: &mut Tally, start: u64, sheet: Box<Sheet>, is_stale: bool) {
        let (end, ends) = (sheet.end, matches!(sheet.onward, Onward::End(_)));
        match self.remove(tally, start) {
            // A shorter reading may open a hole.
            Some(earlier) if earlier.end > end && start <= tally.covered => tally.covered = start,
            Some(_) => {}
            None => tally.stale_run = if is_stale { tally.stale_run + 1 } else { 0 },
        }
        let is_numbered = sheet.marks.has(Mark::Numbered);
        self.insert(tally, start, sheet);
        if ends {
            // Under opaque cursors, what lay beyond came from another reading of the list.
            // Numbered pages with records stay: they contradict this end.
            let beyond =
                self.sheets.range(start + 1..).rev().take_while(|(_, sheet)| !is_numbered || sheet.records == 0);
            for later in beyond.map(|(later, _)| *later).collect::<Vec<_>>() {
                self.remove(tally, later);
                tally.covered = tally.covered.min(end);
            }
        }
        if let Some((start, sheet)) = self.sheets.last_key_value() {
            tally.tail = tail(*start, sheet);
        }
        if start <= tally.covered {
            // Every other page that starts within the cover is already part of it.
            let unvisited = tally.covered.saturating_add(1);
            tally.covered = tally.covered.max(end);
            for (at, sheet) in self.sheets.range(unvisited..) {
                if *at > tally.covered {
                    break;
                }
                tally.covered = tally.covered.max(sheet.end);
            }
        }
        self.failures.retain(|at| *at != start && *at >= tally.covered && !is_past_the_end(tally, *at));
        tally.failed_at = self.failures.first().copied();
    }

    fn insert(&mut self, tally: &mut Tally, start: u64, sheet: Box<Sheet>) {
        sum(tally, &sheet, 1);
        for id in &sheet.ids {
            self.ids.insert(*id);
        }
        if let Some(total) = sheet.total {
            self.totals.insert(total);
        }
        match sheet.records > 0 && !self.contents.insert(sheet.content) {
            true => tally.repeats += 1,
            false => tally.rows += sheet.records,
        }
        self.sheets.insert(start, sheet);
        self.count_sets(tally);
    }

    fn remove(&mut self, tally: &mut Tally, start: u64) -> Option<Box<Sheet>> {
        let sheet = self.sheets.remove(&start)?;
        sum(tally, &sheet, -1);
        for id in &sheet.ids {
            self.ids.remove(*id);
        }
        if let Some(total) = sheet.total {
            self.totals.remove(total);
        }
        match sheet.records > 0 && !self.contents.remove(sheet.content) {
            true => tally.repeats = tally.repeats.saturating_sub(1),
            false => tally.rows = tally.rows.saturating_sub(sheet.records),
        }
        self.count_sets(tally);
        Some(sheet)
    }

    fn count_sets(&self, tally: &mut Tally) {
        tally.distinct = self.ids.once.len() as u64;
        tally.totals = self.totals.once.len() as u64;
        if let (1, Some(only)) = (tally.totals, self.totals.once.iter().next()) {
            tally.total = *only;
        }
    }
}

/// Adds a page to the plain sums, or with a sign of -1 takes it out.
fn sum(tally: &mut Tally, sheet: &Sheet, sign: i64) {
    let shift = |sum: &mut u64, by: u64| *sum = sum.saturating_add_signed(sign * by as i64);
    shift(&mut tally.pages, 1);
    shift(&mut tally.listed, sheet.ids.len() as u64);
    shift(&mut tally.bytes, if sheet.marks.has(Mark::Poll) { 0 } else { sheet.bytes });
    for (mark, count) in tally.marks.iter_mut().enumerate() {
        *count = count.saturating_add_signed(sign as i32 * (sheet.marks.0 >> mark & 1) as i32);
    }
    if sign > 0 {
        tally.largest = tally.largest.max(sheet.records);
        tally.total = sheet.total.unwrap_or(tally.total);
        let ranges = tally.sequence.into_iter().chain(sheet.sequence);
        tally.sequence =
            ranges.reduce(|(low, high), (other_low, other_high)| (low.min(other_low), high.max(other_high)));
    }
}

fn tail(start: u64, sheet: &Sheet) -> Tail {
    Tail {
        start,
        end: sheet.end,
        records: sheet.records,
        digest: sheet.digest,
        marks: sheet.marks,
        onward: sheet.onward,
    }
}

fn is_past_the_end(tally: &Tally, start: u64) -> bool {
    matches!(tally.tail.onward, Onward::End(_)) && start > tally.tail.start
}

impl Bag {
    /// Whether the value is new.
    fn insert(&mut self, value: u64) -> bool {
        let is_new = self.once.insert(value);
        if !is_new {
            *self.again.entry(value).or_default() += 1;
        }
        is_new
    }

    /// Whether that was the value's last reference.
    fn remove(&mut self, value: u64) -> bool {
        match self.again.get_mut(&value) {
            None => return self.once.remove(&value),
            Some(1) => drop(self.again.remove(&value)),
            Some(count) => *count -= 1,
        }
        false
    }
}
