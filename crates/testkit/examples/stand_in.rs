//! A program that knows nothing of Standby, for the shield's tests. It needs only `rustc`.
//!
//! It listens at the port or the socket in its argument, and answers each line with a line. It keeps
//! one note, in its working directory.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    os::unix::{net::UnixListener, process::CommandExt},
    process::{self, Command},
    thread,
};

fn main() -> io::Result<()> {
    let address = env::args().nth(1).expect("a port or a socket");
    if let Ok(port) = address.parse() {
        let listener = TcpListener::bind(("127.0.0.1", port))?;
        eprintln!("listening");
        for stream in listener.incoming().flatten() {
            thread::spawn(move || serve(&stream, &stream));
        }
    } else {
        let listener = UnixListener::bind(address)?;
        eprintln!("listening");
        for stream in listener.incoming().flatten() {
            thread::spawn(move || serve(&stream, &stream));
        }
    }
    Ok(())
}

fn serve(input: impl Read, mut output: impl Write) -> io::Result<()> {
    let mut input = BufReader::new(input);
    // In place of a handshake of its own, it answers a TLS hello with a word.
    if let [22, _, _, high, low, ..] = *input.fill_buf()? {
        input.read_exact(&mut vec![0; 5 + usize::from(u16::from_be_bytes([high, low]))])?;
        output.write_all(b"hello\n")?;
    }
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        let (verb, rest) = line.trim_end().split_once(' ').unwrap_or((line.trim_end(), ""));
        let answer = match verb {
            "set" => fs::write("note", rest).map(|()| "ok".to_owned())?,
            "get" => fs::read_to_string("note").unwrap_or("none".into()),
            "pid" => process::id().to_string(),
            "env" => env::var(rest).unwrap_or("none".into()),
            "print" => writeln!(io::stdout(), "{rest}").map(|()| "ok".to_owned())?,
            "count" => io::copy(&mut input, &mut io::sink())?.to_string(),
            "daemon" => Command::new("sleep").arg("300").process_group(0).spawn()?.id().to_string(),
            _ => process::exit(3),
        };
        output.write_all(format!("{answer}\n").as_bytes())?;
        line.clear();
    }
    Ok(())
}
