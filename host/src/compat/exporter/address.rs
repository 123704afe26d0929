//! Where to listen.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::str::FromStr;

use anyhow::anyhow;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    host: String,
    port: u16,
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, port) = match text.rsplit_once(':') {
            None => ("127.0.0.1", text),
            // As dcgm-exporter and Prometheus spell it.
            Some(("", port)) => ("0.0.0.0", port),
            Some(both) => both,
        };
        let port = port.parse().map_err(|_| "expected an address with a port, such as 127.0.0.1:9400 or [::1]:9400")?;
        Ok(Self { host: host.into(), port })
    }
}

impl Address {
    /// A listener that does not block.
    pub(super) fn bind(&self) -> anyhow::Result<TcpListener> {
        let Self { host, port } = self;
        let listener = TcpListener::bind(format!("{host}:{port}")).map_err(|error| {
            let hint = match error.kind() {
                ErrorKind::AddrInUse => "stop the exporter that is there, or choose another port with --listen",
                ErrorKind::PermissionDenied => "choose a port from 1024 up",
                _ => "give --listen one of this machine's addresses",
            };
            anyhow!("cannot listen on {host}:{port}: {error}\nhint: {hint}")
        })?;
        // Past the default backlog of 128, a burst of connections would make a scrape's own wait a second to retry.
        rustix::net::listen(&listener, libc::SOMAXCONN)?;
        listener.set_nonblocking(true)?;
        Ok(listener)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_that_says_so_leaves_loopback() {
        let host = |text: &str| text.parse::<Address>().map(|address| address.host).ok();
        assert_eq!(["9400", ":9400", "[::1]:1"].map(host).map(Option::unwrap), ["127.0.0.1", "0.0.0.0", "[::1]"]);
        assert_eq!(["", "localhost", "a:70000"].map(host), [None, None, None]);
    }
}
