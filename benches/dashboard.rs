//! The time and size of the dashboard's data request, with 100,000 closed chains behind it.

mod support;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

const CHAINS: usize = 100_000;
const CONNECTIONS: usize = 4;
/// Together, more pairs than the dashboard keeps apart.
const CLIENTS: usize = 53;
const ENDPOINTS: usize = 59;
const SAMPLES: usize = 21;

fn main() {
    // `cargo test --all-targets` runs this too, on a debug build.
    if !env::args().any(|argument| argument == "--bench") {
        return;
    }
    let mut proxy = Command::new(env!("CARGO_BIN_EXE_pagewarden"))
        .arg(format!("http://{}", start_upstream()))
        .args(["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--idle-timeout", "1s"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(proxy.stderr.take().unwrap()).lines().map(Result::unwrap);
    let listening = log.find(|line| line.contains("listen=")).unwrap();
    let address = |key| listening.split(' ').find_map(|field| field.strip_prefix(key)).unwrap();
    let clients = address("listen=");

    for chains in [0..CHAINS / 20, CHAINS / 20..CHAINS] {
        thread::scope(|scope| {
            for lane in 0..CONNECTIONS {
                let own = chains.clone().skip(lane).step_by(CONNECTIONS);
                scope.spawn(move || read_first_pages(clients, own));
            }
        });
        let admin = &mut connect(address("admin="));
        while !get(admin, "/dashboard.json", "").contains(&format!("\"all\":{{\"chains\":{},", chains.end)) {
            thread::sleep(Duration::from_millis(500));
        }
        let mut samples = [(); SAMPLES].map(|()| {
            let start = Instant::now();
            let bytes = get(admin, "/dashboard.json", "").len();
            (start.elapsed(), bytes)
        });
        samples.sort();
        let (median, bytes) = samples[SAMPLES / 2];
        println!("{} closed chains: {} KiB, median {median:.1?}, best {:.1?}", chains.end, bytes >> 10, samples[0].0);
    }
    proxy.kill().unwrap();
    proxy.wait().unwrap();
}

fn read_first_pages(proxy: &str, chains: impl Iterator<Item = usize>) {
    let mut connection = connect(proxy);
    for chain in chains {
        let headers = format!("X-Agent-Name: agent-{}\r\nX-Session-Id: {chain}\r\n", chain % CLIENTS);
        get(&mut connection, &format!("/list-{}", chain % ENDPOINTS), &headers);
    }
}

/// Every answer is the first of two pages, so every chain is abandoned.
fn start_upstream() -> SocketAddr {
    support::serve_json(|_| r#"{"items":[{"id":1}],"next_cursor":"second","total":2}"#.into())
}

fn connect(address: &str) -> BufReader<TcpStream> {
    BufReader::new(TcpStream::connect(address).unwrap())
}

fn get(connection: &mut BufReader<TcpStream>, path: &str, headers: &str) -> String {
    let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n");
    connection.get_mut().write_all(request.as_bytes()).unwrap();
    let head = connection.lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let length = head.fold(None, |length, line| length.or(line.strip_prefix("content-length: ").map(str::parse)));
    let mut body = vec![0; length.unwrap().unwrap()];
    connection.read_exact(&mut body).unwrap();
    String::from_utf8(body).unwrap()
}
