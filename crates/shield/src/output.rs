//! The program's output, which is matched against the file's patterns and then forgotten.

use std::sync::Arc;

use regex::bytes::Regex;
use standby_proto::UserName;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    time::Instant,
};

use crate::{
    board::Board,
    program::{Program, Tls, USER_GROUP},
};

/// A longer line matches nothing. Its pieces could say what the whole does not.
const MAX_LINE_BYTES: u64 = 16 << 10;

pub async fn follow(output: impl AsyncRead + Unpin, program: Arc<Program>, board: Arc<Board>) {
    let (mut output, mut line, mut is_whole) = (BufReader::new(output), Vec::new(), true);
    while let Ok(1..) = (&mut output).take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line).await {
        let text = line.strip_suffix(b"\n");
        if let Some(text) = text.filter(|_| is_whole) {
            hear(text.strip_suffix(b"\r").unwrap_or(text), &program, &board);
        }
        is_whole = text.is_some();
        line.clear();
    }
}

fn hear(line: &[u8], program: &Program, board: &Board) {
    let matches = |pattern: &Option<Regex>| pattern.as_ref().is_some_and(|it| it.is_match(line));
    if !board.read(|state| state.is_ready) && matches(&program.ready) {
        board.change(|state| state.is_ready = true);
    }
    if let Some(login) = program.login.as_ref().and_then(|pattern| pattern.captures(line)) {
        if program.tls == Tls::Program {
            let name = login.name(USER_GROUP).and_then(|it| str::from_utf8(it.as_bytes()).ok());
            let user = name.and_then(|name| name.parse::<UserName>().ok());
            if user.is_none() || board.read(|state| state.named != user) {
                return refuse(board);
            }
            board.change(|state| state.user = user);
        }
        board.change(|state| {
            (state.logins, state.is_logged_out) = (state.logins.saturating_add(1), false);
            state.last_seen = Instant::now();
        });
    } else if board.read(|state| state.logins > 0) && matches(&program.logout) {
        board.change(|state| {
            state.logins -= 1;
            state.is_logged_out = state.logins == 0;
        });
    }
}

fn refuse(board: &Board) {
    if !board.read(|state| state.is_ending) {
        board.fail("the program logged in somebody other than the user who was named");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn logins_after(output: &str) -> (u32, bool) {
        let file = "app = 'a'\n[program]\ncommand = ['a', '{port}']\n\
                    [session]\nlogin = 'in$'\nlogout = '^out$'";
        let board = Arc::new(Board::default());
        follow(output.as_bytes(), Arc::new(Program::parse(file).unwrap()), board.clone()).await;
        board.read(|state| (state.logins, state.is_logged_out))
    }

    #[tokio::test]
    async fn only_the_logout_that_matches_the_last_login_logs_out() {
        assert_eq!(logins_after("out\n").await, (0, false));
        assert_eq!(logins_after("in\r\nin\nout\n").await, (1, false));
        assert_eq!(logins_after("in\nin\nout\nout\nout\n").await, (0, true));
        assert_eq!(logins_after("in\nout\nin\n").await, (1, false));
    }

    #[tokio::test]
    async fn no_part_of_a_line_over_the_limit_matches() {
        let limit = MAX_LINE_BYTES as usize;
        for (length, logins) in [(limit, 2), (limit + 1, 1), (limit + 3, 1), (100 * limit, 1)] {
            let output = format!("{}in\nin\n", "x".repeat(length - 2));
            assert_eq!(logins_after(&output).await, (logins, false), "{length}");
        }
    }
}
