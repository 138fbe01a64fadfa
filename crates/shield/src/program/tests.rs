use super::*;

const HEAD: &str = "app = 'notes'\n[program]\ncommand = ['notes', '{port}']\n";

#[track_caller]
fn refused(text: &str, line: usize, words: &str) {
    let mistake = Program::parse(text).err().expect("a mistake");
    assert!(mistake.line == line && mistake.message.contains(words), "{mistake}");
    assert!(!mistake.message.contains('\n'), "{mistake}");
}

#[test]
fn three_lines_are_a_program_with_an_idle_rule() {
    let program = Program::parse(HEAD).unwrap();
    assert_eq!(program.roles(), ["customer".parse().unwrap()]);
    assert_eq!(program.idle, Some(Duration::from_secs(30)));
    assert!(program.listens_at == Some(Placeholder::Port) && program.ready.is_none());
}

#[test]
fn each_mistake_after_the_command_is_reported_with_its_line() {
    for (rest, line, words) in [
        ("comand = []", 4, "unknown field `comand`"),
        ("[redy]", 4, "unknown field `redy`"),
        ("\n[ready]\npattern = 'a('", 6, "unclosed group"),
        ("[ready]\npattern = '.*'", 5, "matches every line"),
        ("[ready]\npattern = '\\w{9999}{9999}'", 5, "size limit"),
        ("[ready]\ntimeout = '3m'", 5, "up to 2m"),
        ("[ready]\ntimeout = '5'", 5, "such as \"5s\""),
        ("stop_timeout = '0s'", 4, "above 0"),
        ("start = 'late'", 4, "`after-provision`"),
        ("stdin = '''\none\n{prot}\n'''", 6, "`{prot}` is not a placeholder"),
        ("stdin = '{port'", 4, "`{port` is not"),
        ("stdin = 'a}'", 4, "double a brace"),
        ("stdin = '{secret.}'", 4, "is not a placeholder"),
        ("stdin = \"\\u0000\"", 4, "NUL"),
        ("stdin = '{socket}'", 4, "at {port} or at {socket}"),
        ("env = { A = '{user}' }", 4, "waits in the pool"),
        ("env = { 'A=B' = '' }", 4, "cannot name a variable"),
        ("[session]\nlogin = 'a'\nlogout = 'b'\nidle = '1s'", 7, "leave one out"),
        ("[session]\nlogin = 'a'", 5, "needs a `logout`"),
        ("[session]\nlogout = 'a'", 5, "needs a `login`"),
        ("[session]\nlogin = 'a'\nlogout = 'a'", 6, "the same pattern"),
        ("[provision]\ntimeout = '1s'", 4, "`command` is missing"),
        ("[provision]\ncommand = 'cp a b'", 5, "expected a sequence"),
        ("[provision]\ncommand = []", 5, "the name of a program"),
        ("[provision]\ncommand = ['./load']", 5, "{here}/"),
        ("[provision]\ncommand = ['{data}/load']", 5, "cannot choose the program"),
        ("[provision]\ncommand = ['a',\n'--{user}']", 6, "as an option"),
        ("[provision]\ncommand = ['a', '{secret.key}']", 5, "list of processes"),
        ("[provision]\ncommand = ['a', '-p{token}']", 5, "list of processes"),
        ("[provision]\ncommand = ['/bin/sh', '-ec', 'cp {user} .']", 5, "read by the shell"),
        ("[provision]\ncommand = ['sh']\nstdin = 'cp {user} .'", 6, "read by the shell"),
        ("[deprovision]\ncommand = ['a', '{port}']", 5, "after the program has stopped"),
    ] {
        refused(&format!("{HEAD}{rest}"), line, words);
    }
}

#[test]
fn each_mistake_in_the_head_is_reported_with_its_line() {
    refused("", 1, "`app` is missing");
    refused(&HEAD.replace("'notes'\n", "'my notes'\n"), 1, "not a valid application name");
    refused(&HEAD.replace("{port}", "6379"), 3, "{port} or {socket}");
    refused(&format!("roles = ['a', 'a']\n{HEAD}"), 1, "none twice");
    refused(&format!("alpn = ['']\n{HEAD}"), 1, "1 to 255");
    refused(&format!("{HEAD}#{}", "x".repeat(64 << 10)), 4, "64 KiB");
}

#[test]
fn a_program_that_ends_tls_must_say_who_logged_in_and_gets_no_secret() {
    let (head, login) = (format!("tls = 'program'\n{HEAD}"), "[session]\nlogin = 'hi (?<user>.+)'");
    assert!(Program::parse(&format!("{head}{login}")).is_ok());
    refused(&head, 1, "(?<user>");
    refused(&format!("{head}[session]\nlogin = 'hi'"), 6, "(?<user>");
    refused(&format!("{head}stdin = '{{secret.key}}'\n{login}"), 5, "not admitted");
    refused(&format!("{head}start = 'after-provision'\n{login}"), 5, "leave `start` out");
    refused(&format!("alpn = ['h2']\n{head}{login}"), 1, "leave `alpn` out");
}

#[test]
fn a_value_is_put_in_as_it_is_and_doubled_braces_become_one() {
    let text = format!("{HEAD}stdin = '''\r\n{{{{é}}}} {{secret.a}}\r\n{{{{{{dir}}}}}}'''");
    let program = Program::parse(&text).unwrap();
    assert_eq!(program.secrets().collect::<Vec<_>>(), ["a"]);
    assert_eq!(program.main.stdin.unwrap().fill(|_| "{port} $x"), "{é} {port} $x\n{{port} $x}");
}

#[test]
fn with_files_in_the_vault_a_program_needs_no_port_and_waits_for_its_user() {
    let program =
        Program::parse("app = 'a'\nfiles = 'vault'\n[program]\ncommand = ['a', '{data}']");
    let Program { start, listens_at, in_vault, .. } = program.unwrap();
    assert!(start == Start::AfterProvision && listens_at.is_none());
    assert_eq!(in_vault.unwrap().max_data, 16 << 20);
}

#[test]
fn each_mistake_about_the_vault_is_reported_with_its_line() {
    refused(&format!("{HEAD}max_data = '1 MiB'"), 4, "needs `files = \"vault\"`");
    refused(&format!("files = 'vault'\n{}", HEAD.replace("port", "user")), 4, "`env` or `stdin`");
    refused(&format!("files = 'vault'\ntls = 'program'\n{HEAD}"), 2, "the shield ends TLS");
    for (rest, line, words) in [
        ("max_data = '16'", 5, "from 64 KiB"),
        ("threads = 0", 5, "from 1 to"),
        ("include = ['lib']", 5, "begins with /"),
        ("include = ['/usr/../etc']", 5, "no `..`"),
        ("include = ['{here}/{user}']", 5, "begins with /"),
        ("start = 'in-pool'\nstdin = '{user}'", 6, "leave `start` out"),
        ("[provision]\ncommand = ['cp']", 6, "no other command runs"),
        ("[compaction]\nsend = ''\nrename = {}", 7, "name the file"),
        ("[compaction]\nsend = ''\nrename = { a = '../b' }", 7, "within the data"),
        (
            "[compaction]\nsend = ''\nrename = { a = 'b' }\nremove = ['{data}/c']",
            8,
            "within the data",
        ),
    ] {
        refused(&format!("files = 'vault'\n{HEAD}{rest}"), line, words);
    }
}
