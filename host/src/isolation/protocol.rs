//! The socket between a supervisor and its worker. It keeps messages apart: each is a frame, or one JSON value.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::retry_on_intr;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::sampler::SamplerConfig;
use crate::{Error, Inventory};

/// Room for the inventory of the most GPUs. Pages that are never used cost no memory.
pub(crate) const MAX_MESSAGE: usize = 200 * 1024;

/// A supervisor's first message. [`Command`](crate::sampler::Command)s follow.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct WorkerInit {
    pub(crate) config: SamplerConfig,
    /// Whether the inventory is to say what each GPU supports.
    pub(crate) probes_metrics: bool,
}

/// What a worker sends besides frames.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    Ready {
        inventory: Inventory,
        slots: usize,
        chunk_period_us: i64,
    },
    Failed(Error),
    /// The frames that a flush asked for have been sent.
    Flushed,
    /// There will be no more frames: the worker was told to finish, or its replay has ended.
    Done,
}

#[derive(Debug)]
pub(crate) struct Link(pub(crate) OwnedFd);

impl Link {
    /// Our end, and the worker's.
    pub(crate) fn pair() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) =
            rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        rustix::io::ioctl_fionbio(&ours, true)?;
        Ok((Self(ours), theirs))
    }

    pub(crate) fn send_bytes(&self, message: &[u8]) -> io::Result<()> {
        Ok(retry_on_intr(|| rustix::net::send(&self.0, message, SendFlags::NOSIGNAL)).map(drop)?)
    }

    pub(crate) fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.send_bytes(&serde_json::to_vec(message)?)
    }

    /// The next message; `None` once the other end has gone.
    pub(crate) fn receive_bytes<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let mut receive = || retry_on_intr(|| rustix::net::recv(&self.0, &mut *buffer, RecvFlags::empty()));
        // An end that left messages unread shows as one error, ahead of those that it had sent.
        let (length, _) = receive().or_else(|_| receive()).ok()?;
        buffer.get(..length).filter(|message| !message.is_empty())
    }

    pub(crate) fn receive<T: DeserializeOwned>(&self, buffer: &mut [u8]) -> Option<T> {
        serde_json::from_slice(self.receive_bytes(buffer)?).ok()
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
