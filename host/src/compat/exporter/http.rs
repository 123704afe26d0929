//! Just enough HTTP for a scrape: one thread, one request a connection, and a bound on all that a client can hold.
//!
//! No socket blocks, so a slow client costs only its slot. When the slots run out the oldest connection goes, and a
//! scrape, which is over in a moment, is never the oldest. Slow clients share the bodies that they wait for.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::rc::{Rc, Weak};
use std::time::Duration;

use gpulse_core::{SECOND, Time};
use rustix::event::{PollFd, PollFlags};

use crate::clock;

const MOST_CONNECTIONS: usize = 128;
/// Far fewer than the slots, so that a connection is looked at several times before it can be pushed out.
const MOST_ACCEPTS_A_TURN: usize = 8;
const LONGEST_REQUEST: usize = 8192;
const MOST_HEADERS: usize = 100;
/// From the connection to the end of the answer. It is Prometheus's own default for a scrape.
const TIMEOUT_US: i64 = 10 * SECOND;
/// How long a body that is still being sent serves new requests too. With the timeout, that bounds how many there are.
const SHARING_US: i64 = SECOND;

/// A status code, with its phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Status(&'static str);

impl Status {
    pub(super) const OK: Self = Self("200 OK");
    const BAD_REQUEST: Self = Self("400 Bad Request");
    pub(super) const NOT_FOUND: Self = Self("404 Not Found");
    const WRONG_METHOD: Self = Self("405 Method Not Allowed");
    const TOO_LARGE: Self = Self("431 Request Header Fields Too Large");
    pub(super) const UNAVAILABLE: Self = Self("503 Service Unavailable");
}

#[derive(Debug)]
pub(super) struct Response {
    pub(super) status: Status,
    pub(super) content_type: &'static str,
    pub(super) body: String,
}

impl Response {
    pub(super) fn text(status: Status, body: String) -> Self {
        Self { status, content_type: "text/plain; charset=utf-8", body }
    }
}

/// A response as one client gets it.
struct Reply {
    head: String,
    /// `None` if only the head was asked for.
    response: Option<Rc<Response>>,
}

impl Reply {
    fn new(response: Rc<Response>, has_body: bool) -> Self {
        let Response { status: Status(status), content_type, body } = &*response;
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\
             Allow: GET, HEAD\r\nConnection: close\r\n\r\n",
            body.len()
        );
        Self { head, response: has_body.then_some(response) }
    }

    fn body(&self) -> &str {
        self.response.as_ref().map_or("", |response| &response.body)
    }
}

/// The responses that are being sent, each with its path and the time when it was made.
#[derive(Default)]
struct Responses(Vec<(String, Time, Weak<Response>)>);

impl Responses {
    fn get(&mut self, path: &str, now: impl Fn() -> Time, answer: impl FnOnce(&str) -> Response) -> Rc<Response> {
        self.0.retain(|(_, made, response)| response.strong_count() > 0 && now().since(*made) < SHARING_US);
        let shared = self.0.iter().find(|(known, ..)| known == path).and_then(|(.., response)| response.upgrade());
        shared.unwrap_or_else(|| {
            let response = Rc::new(answer(path));
            self.0.push((path.to_owned(), now(), Rc::downgrade(&response)));
            response
        })
    }
}

/// Answers requests for ever. `answer` is given the path, without its query.
pub(super) fn serve(listener: &TcpListener, answer: impl Fn(&str) -> Response) {
    let mut responses = Responses::default();
    let mut answer = |path: &str| responses.get(path, clock::now, &answer);
    let mut connections = VecDeque::<Connection>::with_capacity(MOST_CONNECTIONS);
    loop {
        let mut descriptors: Vec<_> = connections.iter().map(Connection::interest).collect();
        descriptors.push(PollFd::new(listener, PollFlags::IN));
        clock::wait(&mut descriptors, connections.front().map_or(Time::MAX, |oldest| oldest.deadline));
        let ready: Vec<_> = descriptors.iter().map(|descriptor| !descriptor.revents().is_empty()).collect();

        let now = clock::now();
        let mut ready = ready.into_iter();
        connections.retain_mut(|connection| {
            (ready.next() != Some(true) || connection.advance(&mut answer)) && now < connection.deadline
        });
        if ready.next() == Some(true) {
            accept(listener, &mut connections);
        }
    }
}

fn accept(listener: &TcpListener, connections: &mut VecDeque<Connection>) {
    for _ in 0..MOST_ACCEPTS_A_TURN {
        match listener.accept().and_then(|(stream, _)| Connection::new(stream)) {
            Ok(connection) => {
                if connections.len() == MOST_CONNECTIONS {
                    connections.pop_front();
                }
                connections.push_back(connection);
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) => return,
            // Descriptors have run out. If none is ours to free, wait rather than spin.
            Err(_) => {
                return connections.pop_front().map_or_else(|| std::thread::sleep(Duration::from_millis(50)), drop);
            }
        }
    }
}

struct Connection {
    stream: TcpStream,
    deadline: Time,
    stage: Stage,
}

enum Stage {
    Reading(Vec<u8>),
    Writing {
        reply: Reply,
        sent: usize,
    },
    /// Closing with input unread would reset the connection, and could cost the client its answer.
    Closing,
}

impl Connection {
    fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self { stream, deadline: clock::now().plus(TIMEOUT_US), stage: Stage::Reading(Vec::new()) })
    }

    fn interest(&self) -> PollFd<'_> {
        let is_writing = matches!(self.stage, Stage::Writing { .. });
        PollFd::new(&self.stream, if is_writing { PollFlags::OUT } else { PollFlags::IN })
    }

    /// Reads or writes once, and says whether the connection stays open.
    fn advance(&mut self, answer: &mut impl FnMut(&str) -> Rc<Response>) -> bool {
        let outcome = self.receive(answer).and_then(|()| self.send());
        outcome.err().is_none_or(|error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted))
    }

    fn receive(&mut self, answer: &mut impl FnMut(&str) -> Rc<Response>) -> io::Result<()> {
        let mut piece = [0; LONGEST_REQUEST];
        let room = match &self.stage {
            Stage::Reading(request) => LONGEST_REQUEST - request.len(),
            Stage::Writing { .. } => return Ok(()),
            Stage::Closing => LONGEST_REQUEST,
        };
        let length = self.stream.read(&mut piece[..room])?;
        if length == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if let Stage::Reading(request) = &mut self.stage {
            request.extend_from_slice(&piece[..length]);
            if let Some(reply) = respond(request, answer) {
                self.stage = Stage::Writing { reply, sent: 0 };
            }
        }
        Ok(())
    }

    fn send(&mut self) -> io::Result<()> {
        if let Stage::Writing { reply, sent } = &mut self.stage {
            let (head, body) = (reply.head.as_bytes(), reply.body().as_bytes());
            let rest = [head.get(*sent..).unwrap_or_default(), &body[sent.saturating_sub(head.len())..]];
            *sent += self.stream.write_vectored(&rest.map(IoSlice::new))?;
            if *sent == head.len() + body.len() {
                self.stage = Stage::Closing;
                self.stream.shutdown(Shutdown::Write)?;
            }
        }
        Ok(())
    }
}

/// The answer to a request; `None` if more of it is needed.
fn respond(bytes: &[u8], answer: &mut impl FnMut(&str) -> Rc<Response>) -> Option<Reply> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let refusal = |status: Status| Rc::new(Response::text(status, format!("{}\n", status.0)));
    let response = match request.parse(bytes) {
        Ok(httparse::Status::Partial) if bytes.len() < LONGEST_REQUEST => return None,
        Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => refusal(Status::TOO_LARGE),
        Err(_) => refusal(Status::BAD_REQUEST),
        Ok(_) if !matches!(request.method, Some("GET" | "HEAD")) => refusal(Status::WRONG_METHOD),
        Ok(_) => answer(request.path?.split('?').next()?),
    };
    Some(Reply::new(response, request.method != Some("HEAD")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(request: &str) -> Option<String> {
        let mut echo = |path: &str| Rc::new(Response::text(Status::OK, path.into()));
        respond(request.as_bytes(), &mut echo).map(|reply| [&reply.head, reply.body()].concat())
    }

    #[test]
    fn a_body_is_shared_only_while_it_is_fresh_and_being_sent() {
        let mut responses = Responses::default();
        let mut get = |path: &str, now_us: i64| {
            responses.get(path, || Time::from_us(now_us), |_| Response::text(Status::OK, now_us.to_string()))
        };
        let held = get("/metrics", 0);
        assert_eq!(get("/health", 1).body, "1");
        assert!(Rc::ptr_eq(&get("/metrics", 2), &held));
        assert_eq!(get("/health", 3).body, "3");
        assert_eq!(get("/metrics", SHARING_US).body, SHARING_US.to_string());
    }

    #[test]
    fn a_request_is_answered_only_when_it_is_whole() {
        let request = "GET /metrics?x=1 HTTP/1.1\r\nHost: a\r\n\r\n";
        assert!((0..request.len()).all(|length| reply(&request[..length]).is_none()));
        assert!(reply(request).unwrap().ends_with("\r\n\r\n/metrics"));
    }

    #[test]
    fn head_has_the_length_and_no_body() {
        let reply = reply("HEAD /metrics HTTP/1.0\n\n").unwrap();
        assert!(reply.contains("Content-Length: 8\r\n") && reply.ends_with("\r\n\r\n"), "{reply}");
    }

    #[test]
    fn what_is_not_a_scrape_is_refused() {
        let code = |request: &str| reply(request).unwrap()[9..12].to_owned();
        assert_eq!(code("POST /metrics HTTP/1.1\r\n\r\n"), "405");
        assert_eq!(code("\x16\x03\x01"), "400");
        assert_eq!(code(&format!("GET /{}", "a".repeat(LONGEST_REQUEST))), "431");
        assert_eq!(code(&format!("GET / HTTP/1.1\r\n{}\r\n", "a: b\r\n".repeat(MOST_HEADERS + 1))), "431");
    }
}
