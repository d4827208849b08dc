//! The promise about `complete`, on random lists read through the real proxy.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use fastrand::Rng;

use super::api::{Api, Style};
use super::list::{Change, Fault, List};
use super::reader::Reader;
use crate::chain::State;
use crate::config::Config;
use crate::engine::Engine;
use crate::server::Server;

const LISTS: u64 = 300;
const SESSIONS: usize = 3;
const REQUESTS_PER_SESSION: usize = 14;
const STYLES: [Style; 3] = [Style::Token, Style::NextUrl, Style::LinkHeader];

fn random_list(rng: &mut Rng) -> List {
    let (size, page_size) = (rng.usize(0..=16), rng.usize(3..=6));
    let pages = size.div_ceil(page_size).max(1);
    let at = rng.usize(..pages);
    let faults = [
        Fault::EmptyPage { at },
        Fault::ShortPage { at },
        Fault::MissingPage { at },
        Fault::Duplicate { at },
        Fault::Loop { at, to: rng.usize(..=at) },
        Fault::NoProgress { at },
        Fault::ForeignLink { at },
        Fault::Outage { at },
        // Before the first page, a deletion would only make a shorter list.
        Fault::Changes { at: at + 1, change: Change::Deletion },
        Fault::Cut { after: rng.usize(..=size) },
    ];
    let fault = faults.get(rng.usize(..faults.len() + 2)).copied();
    List { size, page_size: NonZeroUsize::new(page_size).unwrap(), fault, shows_total: rng.u8(..5) > 0, miscount: 0 }
}

/// How often each side of the promise was put to the test.
#[derive(Debug, Default)]
struct Exercised {
    said_complete: usize,
    /// Ends of a list at which the session lacked a record.
    withheld: usize,
    /// Ends at which `complete` was owed, and those among them after a retry or a re-read.
    owed: usize,
    owed_after_retry: usize,
    owed_after_reread: usize,
}

/// One session's way through one list, judged by the model alone.
struct Walk {
    reader: Reader,
    /// The next page to follow, until the list ends or is refused.
    next: Option<String>,
    read: Vec<String>,
    held: BTreeSet<usize>,
    /// Begun at the first page, with no page skipped and no new start since.
    unbroken: bool,
    retried: bool,
    reread: bool,
    log: Vec<String>,
}

impl Walk {
    fn new(reader: Reader, name: &str, rng: &mut Rng) -> Self {
        let (first, unbroken) = (reader.first_page(name), rng.u8(..8) > 0);
        Self {
            next: Some(if unbroken { first } else { format!("{first}?cursor=c1") }),
            reader,
            read: Vec::new(),
            held: BTreeSet::new(),
            unbroken,
            retried: false,
            reread: false,
            log: Vec::new(),
        }
    }

    async fn step(&mut self, name: &str, list: List, rng: &mut Rng, exercised: &mut Exercised) {
        let Some(mut url) = self.next.clone() else { return };
        let mut advances = true;
        match rng.u8(..20) {
            0..4 if self.read.len() > 1 => {
                (url, advances, self.reread) = (self.read[rng.usize(1..self.read.len())].clone(), false, true);
            }
            4 if !self.read.is_empty() => (url, advances, self.unbroken) = (self.reader.first_page(name), false, false),
            // A cursor that this session was not given, though another may have been.
            5 => (url, self.unbroken) = (format!("{}?cursor=c{}", self.reader.first_page(name), rng.u8(1..4)), false),
            _ => {}
        }
        let reply = self.reader.get(&url).await.unwrap();
        self.log.push(format!("{url} -> {reply:?}"));
        self.held.extend(&reply.ids);

        let holds_all = list.lasting().all(|id| self.held.contains(&id));
        let says_complete = reply.verdict.as_ref().is_some_and(|verdict| verdict.state == State::Complete);
        assert!(holds_all || !says_complete, "falsely complete: {list:?}\n{}", self.log.join("\n"));
        exercised.said_complete += usize::from(says_complete);

        if !advances {
            return;
        }
        if reply.status.is_server_error() {
            self.retried = true;
            return;
        }
        self.next = reply.next;
        self.read.push(url);
        if self.next.is_some() || !reply.status.is_success() {
            return;
        }
        exercised.withheld += usize::from(!holds_all);
        if self.unbroken && holds_all && list.shows_total && !matches!(list.fault, Some(Fault::Changes { .. })) {
            assert!(says_complete, "not called complete: {list:?}\n{}", self.log.join("\n"));
            exercised.owed += 1;
            exercised.owed_after_retry += usize::from(self.retried);
            exercised.owed_after_reread += usize::from(self.reread);
        }
    }
}

async fn start_proxy(api: &Api) -> Reader {
    let mut config = Config::for_upstream(api.origin().parse().unwrap(), &[]).unwrap();
    (config.process.listen, config.process.admin) = ("127.0.0.1:0".parse().unwrap(), None);
    let server = Server::bind(&config.process).await.unwrap();
    let reader = Reader::new(&format!("http://{}", server.address().unwrap()));
    tokio::spawn(server.run(Engine::new(config).unwrap()));
    reader
}

#[tokio::test]
async fn complete_is_said_exactly_when_it_is_earned() {
    let api = Api::start().await.unwrap();
    let proxy = start_proxy(&api).await;
    let mut exercised = Exercised::default();
    for seed in 0..LISTS {
        let rng = &mut Rng::with_seed(seed);
        let (name, list) = (format!("shelves/{seed}/items"), random_list(rng));
        api.serve(&name, list, STYLES[rng.usize(..STYLES.len())]);
        let mut walks: Vec<Walk> =
            (0..SESSIONS).map(|session| Walk::new(proxy.session(&format!("reader-{session}")), &name, rng)).collect();
        for _ in 0..SESSIONS * REQUESTS_PER_SESSION {
            walks[rng.usize(..SESSIONS)].step(&name, list, rng, &mut exercised).await;
        }
    }
    println!("{exercised:?}");
    assert!(exercised.said_complete >= 200 && exercised.withheld >= 200 && exercised.owed >= 200, "{exercised:?}");
    assert!(exercised.owed_after_retry >= 15 && exercised.owed_after_reread >= 15, "{exercised:?}");
}
