use std::sync::atomic::Ordering::SeqCst;

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::testing::InMemory;

fn sockets(listens_at: Option<Placeholder>) -> (Sockets, Arc<InMemory>) {
    let (backing, bell) = (InMemory::new(), || Ok(eventfd(0, EventfdFlags::CLOEXEC)?.into()));
    (Sockets::new(bell, listens_at, backing.clone()), backing)
}

fn listener(sockets: &Sockets, port: u16) -> File {
    let address = Address::Inet((Ipv4Addr::LOCALHOST, port).into());
    let file = sockets.create(address.clone()).unwrap();
    sockets.bind(file.as_raw_fd(), address).and(sockets.listen(file.as_raw_fd())).unwrap();
    file
}

fn is_readable(file: &File) -> bool {
    poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&Timespec::default())).unwrap() == 1
}

#[test]
fn clients_go_to_the_listener_that_the_file_names() {
    let (sockets, _) = sockets(Some(Placeholder::Port));
    let other = listener(&sockets, PORT + 1);
    assert!(sockets.connect().is_none());
    let named = listener(&sockets, PORT);
    let _client = sockets.connect().unwrap();
    assert!(is_readable(&named) && !is_readable(&other));
    sockets.accept(named.as_raw_fd()).unwrap();
    assert!(!is_readable(&named));
    assert_eq!(sockets.accept(named.as_raw_fd()).unwrap_err().kind(), ErrorKind::WouldBlock);
    sockets.close(named.as_raw_fd());
    assert!(sockets.connect().is_none());
}

#[tokio::test]
async fn each_request_is_read_after_a_confirmation_which_those_that_wait_share() {
    let (sockets, backing) = sockets(None);
    let listener = listener(&sockets, 80);
    let connect = || (sockets.connect().unwrap(), sockets.accept(listener.as_raw_fd()).unwrap());
    let [(mut one, first), (mut two, second)] = [connect(), connect()];
    assert_ne!(sockets.peer(first.as_raw_fd()).unwrap(), sockets.peer(second.as_raw_fd()).unwrap());
    let read = |file: &File| {
        let mut buffer = [0; 8];
        sockets.read(file.as_raw_fd(), &mut buffer, false).map(|len| buffer[..len].to_vec()).ok()
    };
    assert!(!is_readable(&first) && read(&first).is_none());
    one.write_all(b"a").await.and(two.write_all(b"b").await).unwrap();
    assert!(is_readable(&first));
    assert_eq!([read(&first), read(&second)], [Some(b"a".into()), Some(b"b".into())]);
    assert_eq!((backing.confirmations.load(SeqCst), is_readable(&first)), (1, false));

    one.write_all(b"c").await.and(one.shutdown().await).unwrap();
    assert_eq!([read(&first), read(&first)], [Some(b"c".into()), Some(Vec::new())]);
    assert_eq!((backing.confirmations.load(SeqCst), is_readable(&first)), (2, true));
}

#[tokio::test]
async fn answers_wait_for_room_and_outlast_the_programs_last_descriptor() {
    let (sockets, _) = sockets(None);
    let listener = listener(&sockets, 80);
    let (mut client, file) =
        (sockets.connect().unwrap(), sockets.accept(listener.as_raw_fd()).unwrap());
    let (fd, copy) = (file.as_raw_fd(), 1000);
    sockets.duplicate(fd, copy);
    sockets.close(fd);
    let taken = sockets.write(copy, &vec![7; 1 << 20]).unwrap();
    assert_eq!(sockets.write(copy, b"x").unwrap_err().kind(), ErrorKind::WouldBlock);
    sockets.close(copy);
    let mut answer = Vec::new();
    client.read_to_end(&mut answer).await.unwrap();
    assert!(answer == vec![7; taken] && client.write_all(b"late").await.is_err());
}
