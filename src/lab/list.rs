//! A list with a known truth and at most one fault, apart from how it is served.

use std::num::NonZeroUsize;

/// The records are the ids `1..=size`.
#[derive(Clone, Copy, Debug)]
pub struct List {
    pub size: usize,
    pub page_size: NonZeroUsize,
    pub fault: Option<Fault>,
    pub shows_total: bool,
}

/// `at` counts pages from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The page holds nothing, and the list goes on after it.
    EmptyPage { at: usize },
    /// The page is half full, and the list goes on after it.
    ShortPage { at: usize },
    /// The page's records are left out, and the following ones take their place.
    MissingPage { at: usize },
    /// The page's first record is replaced by the one before it.
    Duplicate { at: usize },
    /// The page points back at page `to`.
    Loop { at: usize, to: usize },
    /// Every later page repeats this one under a fresh cursor.
    NoProgress { at: usize },
    /// The page's next link leaves the API.
    ForeignLink { at: usize },
    /// Every other request for the page fails, starting with the first.
    Outage { at: usize },
    /// A record already read is deleted just before the page, so the total drops and a record is skipped.
    Deletion { at: usize },
    /// Nothing past this many records is served, and nothing says so.
    Cut { after: usize },
}

#[derive(Clone, Debug)]
pub struct Page {
    pub ids: Vec<usize>,
    pub next: Next,
    pub total: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Page(usize),
    /// The page with this index, on another host.
    Foreign(usize),
    End,
    /// The page says nothing of paging.
    Unstated,
}

impl List {
    /// `None` if the request fails. `attempt` counts earlier requests for the same page.
    pub fn page(&self, index: usize, attempt: usize) -> Option<Page> {
        let served = match self.fault {
            Some(Fault::Cut { after }) => after.min(self.size),
            _ => self.size,
        };
        let span = match self.fault {
            Some(Fault::NoProgress { at }) => index.min(at),
            _ => index,
        };
        let (start, end) = (self.start(span).min(served), self.end(span).min(served));
        let following = index.saturating_add(1);
        let mut page = Page {
            ids: (start..end).map(|offset| offset + 1).collect(),
            next: if end < served { Next::Page(following) } else { Next::End },
            total: self.shows_total.then_some(self.size),
        };
        match self.fault {
            Some(Fault::Outage { at }) if index == at && attempt.is_multiple_of(2) => return None,
            Some(Fault::Duplicate { at }) if index == at && start > 0 && start < end => page.ids[0] = start,
            Some(Fault::Loop { at, to }) if index == at => page.next = Next::Page(to),
            Some(Fault::NoProgress { at }) if index >= at => page.next = Next::Page(following),
            Some(Fault::ForeignLink { at }) if index == at => page.next = Next::Foreign(following),
            Some(Fault::Deletion { at }) if index >= at => page.total = page.total.map(|total| total.saturating_sub(1)),
            Some(Fault::Cut { .. }) if end == served => page.next = Next::Unstated,
            _ => {}
        }
        Some(page)
    }

    /// The offset of a page's first record.
    fn start(&self, index: usize) -> usize {
        let full = self.page_size.get();
        let regular = index.saturating_mul(full);
        match self.fault {
            Some(Fault::EmptyPage { at }) if index > at => regular - full,
            Some(Fault::ShortPage { at }) if index > at => regular - full / 2,
            Some(Fault::MissingPage { at }) if index >= at => regular.saturating_add(full),
            Some(Fault::Deletion { at }) if index >= at => regular.saturating_add(1),
            _ => regular,
        }
    }

    /// The offset past a page's last record.
    fn end(&self, index: usize) -> usize {
        self.start(index.saturating_add(1)).min(self.start(index).saturating_add(self.page_size.get()))
    }
}
