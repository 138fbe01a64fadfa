//! A stand-in for the manager that the Lua action asks, on a thread whose CPU can be counted.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use crate::process::thread_cpu;

pub(super) struct Manager {
    pub(super) address: SocketAddr,
    cpu: Arc<Mutex<f64>>,
}

impl Manager {
    /// Its thread sleeps on until the benchmark ends.
    pub(super) fn start(port: u16) -> Self {
        let (listener, cpu) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(0.0)));
        let manager = Self { address: listener.local_addr().unwrap(), cpu: cpu.clone() };
        thread::spawn(move || {
            loop {
                // A failure is left to the client to notice.
                let spent =
                    thread_cpu(|| drop(listener.accept().and_then(|it| answer(it.0, port))));
                *cpu.lock().unwrap() += spent;
            }
        });
        manager
    }

    /// In seconds.
    pub(super) fn cpu(&self) -> f64 {
        *self.cpu.lock().unwrap()
    }
}

/// Answers a line that holds a server name with the port of its instance.
fn answer(mut stream: TcpStream, port: u16) -> io::Result<()> {
    BufReader::new(&stream).read_line(&mut String::new())?;
    stream.write_all(format!("{port}\n").as_bytes())
}
