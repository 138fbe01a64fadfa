//! libSQL's real clients and the ORMs on them, unmodified, through `standby connect`.

use std::{env, fs, path::Path, process::Command};

use standby_testkit::Outcome;

use super::start;
use crate::connect::Connect;

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/clients");

fn interpreter() -> String {
    env::var("STANDBY_TEST_PYTHON").expect("STANDBY_TEST_PYTHON has tests/clients/requirements.txt")
}

pub(crate) fn python(connect: &Connect, script: &str) -> Command {
    let mut command = connect.client(&interpreter());
    command.arg("-B").arg(script).current_dir(CLIENTS);
    command
}

#[test]
#[ignore = "needs node, and `npm ci`"]
fn the_javascript_clients_and_drizzles_migrations_work() {
    for script in ["with-libsql.js", "with-drizzle.js"] {
        let (dev, _session) = start();
        let connect = Connect::start(&dev.standby, "");
        let mut node = connect.client("node");
        Outcome::of(node.arg(script).arg(dev.standby.path("")).current_dir(CLIENTS)).ok();
    }
}

#[test]
#[ignore = "needs STANDBY_TEST_PYTHON"]
fn the_python_clients_and_alembics_migrations_work() {
    for script in ["with_libsql.py", "with_sqlalchemy.py"] {
        let (dev, _session) = start();
        Outcome::of(&mut python(&Connect::start(&dev.standby, ""), script)).ok();
    }
}

#[test]
#[ignore = "needs node, `npm ci`, and STANDBY_TEST_PYTHON"]
fn the_examples_on_the_sql_page_run() {
    let page = fs::read_to_string(Path::new(CLIENTS).join("../../docs/sql.md")).unwrap();
    let python = interpreter();
    for (language, program, options) in
        [("js", "node", &["--input-type=module", "-e"][..]), ("python", &python, &["-c"])]
    {
        let (dev, _session) = start();
        let code = page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next();
        let connect = Connect::start(&dev.standby, "");
        let mut command = connect.client(program);
        let printed = Outcome::of(command.args(options).args(code).current_dir(CLIENTS)).ok();
        assert!(printed.contains("Buy milk"), "{printed}");
    }
}
