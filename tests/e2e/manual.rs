//! The manual's pages are whole.

use std::{fs, path::Path};

use regex::Regex;
use standby_testkit::files_under;

#[test]
fn every_code_block_is_closed_and_every_linked_file_exists() {
    let (root, link) = (Path::new("../.."), Regex::new(r"\]\(([^):#]+)[)#]").unwrap());
    let mut pages = files_under(&root.join("docs"));
    pages.retain(|file| file.extension().is_some_and(|it| it == "md"));
    pages.extend(["README.md", "CONTRIBUTING.md"].map(|name| root.join(name)));
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        let fences = text.lines().filter(|line| line.trim_start().starts_with("```"));
        assert!(fences.count().is_multiple_of(2), "{page:?} has an open code block");
        for found in link.captures_iter(&text) {
            assert!(page.with_file_name(&found[1]).exists(), "{page:?} links to {}", &found[1]);
        }
    }
}
