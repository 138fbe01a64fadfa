//! The program's sockets, none of which the host has. No call here waits for a peer.

#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::{
    collections::{HashMap, VecDeque},
    fs::File,
    io::{self, ErrorKind},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    os::fd::{AsRawFd, RawFd},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU16, Ordering},
    },
};

use standby_shield::Placeholder;
use tokio::sync::watch;

use crate::{
    account::Backing,
    locked,
    pipe::{Bell, FarEnd, Pipe},
    places::PORT,
};

/// What the program is told of a port that it leaves to the system, and the first of its clients' ports.
const ANY_PORT: u16 = 49152;
const MAX_OPTIONS: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub enum Address {
    Inet(SocketAddr),
    /// Its path, which is empty if it has none.
    Unix(Vec<u8>),
}

pub struct Sockets {
    table: Mutex<HashMap<RawFd, Arc<Mutex<Socket>>>>,
    /// The listener that gets the clients.
    front: watch::Sender<Option<Arc<Mutex<Backlog>>>>,
    clients: AtomicU16,
    listens_at: Option<Placeholder>,
    bell: fn() -> io::Result<File>,
    backing: Arc<dyn Backing>,
}

/// Its descriptors share it, and it closes with the last of them.
struct Socket {
    address: Address,
    options: HashMap<(i32, i32), Vec<u8>>,
    role: Role,
}

enum Role {
    Unused(Bell),
    Listener(Arc<Mutex<Backlog>>),
    Connection(Arc<Pipe>),
}

struct Backlog {
    waiting: VecDeque<Arc<Pipe>>,
    is_closed: bool,
    bell: Option<Bell>,
}

impl Sockets {
    pub(crate) fn new(
        bell: fn() -> io::Result<File>,
        listens_at: Option<Placeholder>,
        backing: Arc<dyn Backing>,
    ) -> Self {
        Self {
            table: Mutex::default(),
            front: watch::Sender::new(None),
            clients: 0.into(),
            listens_at,
            bell,
            backing,
        }
    }

    /// A new socket of the family of `address`. The program's descriptor is the file's.
    pub fn create(&self, address: Address) -> io::Result<File> {
        let (file, bell) = self.descriptor()?;
        self.insert(&file, address, Role::Unused(bell));
        Ok(file)
    }

    pub(crate) fn bind(&self, fd: RawFd, mut address: Address) -> io::Result<()> {
        if let Address::Inet(inet) = &mut address
            && inet.port() == 0
        {
            inet.set_port(ANY_PORT);
        }
        self.with(fd, |socket| socket.address = address)
    }

    pub fn listen(&self, fd: RawFd) -> io::Result<()> {
        self.with(fd, |socket| {
            if !matches!(socket.role, Role::Unused(_)) {
                return;
            }
            let backlog = Backlog { waiting: VecDeque::new(), is_closed: false, bell: None };
            let backlog = Arc::new(Mutex::new(backlog));
            if let Role::Unused(bell) =
                std::mem::replace(&mut socket.role, Role::Listener(backlog.clone()))
            {
                locked(&backlog).bell = Some(bell);
            }
            let is_named = match (&self.listens_at, &socket.address) {
                (Some(Placeholder::Port), Address::Inet(inet)) => inet.port() == PORT,
                (Some(Placeholder::Socket), Address::Unix(path)) => path.ends_with(b"/socket"),
                (named, _) => named.is_none(),
            };
            let is_taken = self.front.borrow().as_ref().is_some_and(|it| !locked(it).is_closed);
            if is_named && !is_taken {
                self.front.send_replace(Some(backlog));
            }
        })
    }

    pub fn accept(&self, fd: RawFd) -> io::Result<File> {
        let (backlog, address) = self.with(fd, |socket| match &socket.role {
            Role::Listener(backlog) => Ok((backlog.clone(), socket.address.clone())),
            _ => Err(ErrorKind::InvalidInput),
        })??;
        let mut backlog = locked(&backlog);
        let Some(pipe) = backlog.waiting.front().cloned() else {
            return Err(if backlog.is_closed {
                ErrorKind::InvalidInput
            } else {
                ErrorKind::WouldBlock
            }
            .into());
        };
        let (file, bell) = self.descriptor()?;
        backlog.waiting.pop_front();
        if let Backlog { waiting, bell: Some(bell), .. } = &mut *backlog
            && waiting.is_empty()
        {
            bell.quieten();
        }
        drop(backlog);
        pipe.attach(bell);
        self.insert(&file, address, Role::Connection(pipe));
        Ok(file)
    }

    /// It confirms the head first, if bytes have come since that was last done.
    pub fn read(&self, fd: RawFd, buffer: &mut [u8], peeks: bool) -> io::Result<usize> {
        self.pipe(fd)?.read(buffer, peeks)
    }

    pub fn write(&self, fd: RawFd, bytes: &[u8]) -> io::Result<usize> {
        self.pipe(fd)?.write(bytes)
    }

    pub fn unread(&self, fd: RawFd) -> io::Result<usize> {
        Ok(self.pipe(fd)?.unread())
    }

    pub fn shut(&self, fd: RawFd, reading: bool, writing: bool) -> io::Result<()> {
        self.with(fd, |socket| match &socket.role {
            Role::Unused(_) => {}
            Role::Listener(backlog) => locked(backlog).shut(),
            Role::Connection(pipe) => pipe.shut(reading, writing),
        })
    }

    pub fn address(&self, fd: RawFd) -> io::Result<Address> {
        self.with(fd, |socket| socket.address.clone())
    }

    /// Every client seems to be on the program's own machine, at a port of its own.
    pub fn peer(&self, fd: RawFd) -> io::Result<Address> {
        let port = self.pipe(fd)?.port;
        Ok(match self.address(fd)? {
            Address::Inet(SocketAddr::V4(_)) => Address::Inet((Ipv4Addr::LOCALHOST, port).into()),
            Address::Inet(SocketAddr::V6(_)) => Address::Inet((Ipv6Addr::LOCALHOST, port).into()),
            Address::Unix(_) => Address::Unix(Vec::new()),
        })
    }

    pub fn is_listener(&self, fd: RawFd) -> io::Result<bool> {
        self.with(fd, |socket| matches!(socket.role, Role::Listener(_)))
    }

    /// An option is only remembered.
    pub fn set_option(&self, fd: RawFd, name: (i32, i32), value: &[u8]) -> io::Result<()> {
        self.with(fd, |socket| {
            if socket.options.len() < MAX_OPTIONS {
                socket.options.insert(name, value.into());
            }
        })
    }

    pub fn option(&self, fd: RawFd, name: (i32, i32)) -> io::Result<Option<Vec<u8>>> {
        self.with(fd, |socket| socket.options.get(&name).cloned())
    }

    pub fn duplicate(&self, fd: RawFd, copy: RawFd) {
        let mut table = locked(&self.table);
        if let Some(socket) = table.get(&fd).cloned() {
            table.insert(copy, socket);
        }
    }

    pub fn close(&self, fd: RawFd) {
        locked(&self.table).remove(&fd);
    }

    pub(crate) fn is_listening(&self) -> bool {
        self.front.borrow().is_some()
    }

    pub(crate) async fn listening(&self) {
        _ = self.front.subscribe().wait_for(Option::is_some).await;
    }

    /// `None` unless the program listens.
    pub(crate) fn connect(&self) -> Option<FarEnd> {
        let front = self.front.borrow().clone()?;
        let port = ANY_PORT | self.clients.fetch_add(1, Ordering::Relaxed);
        let (mut backlog, (pipe, far)) = (locked(&front), Pipe::new(self.backing.clone(), port));
        (!backlog.is_closed).then_some(())?;
        backlog.waiting.push_back(pipe);
        backlog.bell.as_mut()?.ring();
        Some(far)
    }

    /// As when a process ends: clients still get what the program has written.
    pub(crate) fn close_all(&self) {
        // Its listeners stay, or it would spin on them while it still runs.
        if let Some(front) = self.front.send_replace(None) {
            locked(&front).waiting.iter().for_each(|pipe| pipe.shut(true, true));
        }
        let all = Vec::from_iter(locked(&self.table).keys().copied());
        all.into_iter().flat_map(|fd| self.pipe(fd)).for_each(|pipe| pipe.shut(true, true));
    }

    /// The shield rings through a copy, which no call of the program's can take away.
    fn descriptor(&self) -> io::Result<(File, Bell)> {
        let file = (self.bell)()?;
        file.try_clone().map(|copy| (file, Bell::new(copy)))
    }

    fn insert(&self, file: &File, address: Address, role: Role) {
        let socket = Socket { address, options: HashMap::new(), role };
        locked(&self.table).insert(file.as_raw_fd(), Arc::new(Mutex::new(socket)));
    }

    fn with<T>(&self, fd: RawFd, work: impl FnOnce(&mut Socket) -> T) -> io::Result<T> {
        let socket = locked(&self.table).get(&fd).cloned().ok_or(ErrorKind::NotConnected)?;
        Ok(work(&mut locked(&socket)))
    }

    fn pipe(&self, fd: RawFd) -> io::Result<Arc<Pipe>> {
        self.with(fd, |socket| match &socket.role {
            Role::Connection(pipe) => Ok(pipe.clone()),
            _ => Err(ErrorKind::NotConnected.into()),
        })?
    }
}

impl Backlog {
    fn shut(&mut self) {
        self.is_closed = true;
        self.waiting.drain(..).for_each(|pipe| pipe.close());
        self.bell.iter_mut().for_each(Bell::ring);
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        match &self.role {
            Role::Unused(_) => {}
            Role::Listener(backlog) => {
                let mut backlog = locked(backlog);
                backlog.bell = None;
                backlog.shut();
            }
            Role::Connection(pipe) => pipe.close(),
        }
    }
}
