//! Just enough of S3, in memory, with a trap on every request and reply.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::{Duration, Instant},
};

use crate::{Call, Leg, Standby, Trap};

#[derive(Clone)]
pub struct FakeS3 {
    pub address: SocketAddr,
    state: Arc<Mutex<Bucket>>,
    trap: Trap,
}

#[derive(Default)]
pub struct Bucket {
    pub objects: BTreeMap<String, Vec<u8>>,
    pub is_full: bool,
    pub lacks_bucket: bool,
    pub is_silent: bool,
    pub forbids_deletes: bool,
    /// How long each answer takes.
    pub latency: Duration,
    /// The calls that have been answered, in that order.
    pub served: Vec<Served>,
}

pub struct Served {
    pub call: Call,
    pub began: Instant,
    pub ended: Instant,
    /// Those that it was sent.
    pub bytes: usize,
}

struct Request {
    method: String,
    target: String,
    range: Option<(usize, usize)>,
    body: Vec<u8>,
}

impl FakeS3 {
    pub fn start(trap: Trap) -> Self {
        Self::serving(Arc::default(), trap)
    }

    /// The same objects at another address, behind a trap of its own.
    pub fn beside(&self, trap: Trap) -> Self {
        Self::serving(self.state.clone(), trap)
    }

    fn serving(state: Arc<Mutex<Bucket>>, trap: Trap) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let s3 = Self { address: listener.local_addr().unwrap(), state, trap };
        let server = s3.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(stream));
            }
        });
        s3
    }

    /// Gives `standby` this server, with static credentials.
    pub fn serve_to(&self, standby: Standby) -> Standby {
        standby.with_s3(self.address).with_env("AWS_DISABLE_BULK_DELETE", "true")
    }

    pub fn state(&self) -> MutexGuard<'_, Bucket> {
        self.state.lock().unwrap()
    }

    fn serve(&self, stream: TcpStream) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        let mut stream = BufReader::new(stream);
        loop {
            let request = read_request(&mut stream)?;
            if self.state().is_silent {
                continue;
            }
            let call = match request.method.as_str() {
                "PUT" => Some(Call::Put),
                "DELETE" => Some(Call::Delete),
                _ if request.target.contains('?') => Some(Call::List),
                // A file beside the blobs is no step.
                _ => (request.target.matches('/').count() > 3).then_some(Call::Get),
            };
            let pass = |leg| call.is_none_or(|call| self.trap.pass((call, leg))).then_some(());
            pass(Leg::Request)?;
            let (is_head, bytes) = (request.method == "HEAD", request.body.len());
            let (began, latency) = (Instant::now(), self.state().latency);
            thread::sleep(latency);
            let (status, headers, body) = self.state().answer(request);
            pass(Leg::Reply)?;
            let served = call.map(|call| Served { call, began, ended: Instant::now(), bytes });
            self.state().served.extend(served);
            let head = format!(
                "HTTP/1.1 {status} -\r\nETag: \"e\"\r\n{headers}Content-Length: {}\r\n\r\n",
                body.len()
            );
            let body = if is_head { &[][..] } else { &body };
            stream.get_mut().write_all(&[head.as_bytes(), body].concat()).ok()?;
        }
    }
}

impl Bucket {
    fn answer(&mut self, request: Request) -> (u16, String, Vec<u8>) {
        let bare = |status| (status, String::new(), Vec::new());
        let key = request.target.trim_start_matches("/bucket/").to_owned();
        match request.method.as_str() {
            _ if self.lacks_bucket => bare(404),
            "PUT" if self.is_full => bare(507),
            "PUT" => {
                self.objects.insert(key, request.body);
                bare(200)
            }
            "DELETE" if self.forbids_deletes => bare(403),
            "DELETE" => {
                self.objects.remove(&key);
                bare(204)
            }
            _ if key.contains('?') => (200, String::new(), self.list(&key).into()),
            _ => match (self.objects.get(&key), request.range) {
                (None, _) => bare(404),
                (Some(bytes), None) => (200, String::new(), bytes.clone()),
                (Some(bytes), Some((first, _))) if first >= bytes.len() => bare(416),
                (Some(bytes), Some((first, last))) => {
                    let last = last.min(bytes.len() - 1);
                    let range = format!("Content-Range: bytes {first}-{last}/{}\r\n", bytes.len());
                    (206, range, bytes[first..=last].to_vec())
                }
            },
        }
    }

    fn list(&self, target: &str) -> String {
        let prefix = target.split(['?', '&']).find_map(|pair| pair.strip_prefix("prefix="));
        let prefix = prefix.unwrap_or_default().replace("%2F", "/");
        let mut xml = String::from("<ListBucketResult>");
        for (key, bytes) in self.objects.iter().filter(|(key, _)| key.starts_with(&prefix)) {
            xml += &format!(
                "<Contents><Key>{key}</Key><Size>{}</Size>\
                 <LastModified>2024-01-01T00:00:00Z</LastModified></Contents>",
                bytes.len()
            );
        }
        xml + "</ListBucketResult>"
    }
}

fn read_request(stream: &mut BufReader<TcpStream>) -> Option<Request> {
    let lines = stream.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
    let mut words = head.first()?.split(' ').map(str::to_owned);
    let range = header("range: bytes=").and_then(|range| range.split_once('-'));
    let mut body = vec![0; header("content-length: ").map_or(0, |len| len.parse().unwrap())];
    stream.read_exact(&mut body).ok()?;
    Some(Request {
        method: words.next()?,
        target: words.next()?,
        range: range.map(|(first, last)| (first.parse().unwrap(), last.parse().unwrap())),
        body,
    })
}
