//! Holds the source to the map in `docs/architecture.md`: its layers, no import cycles, and small folders.
#![allow(unreachable_pub)]
#![cfg(test)]

mod imports;

use std::path::{Path, PathBuf};

use imports::{Sources, files_in_cycles};
use walkdir::WalkDir;

/// The core's top-level modules, from the bottom. A module may use those of its own row, and those of earlier rows.
const LAYERS: [&[&str]; 8] = [
    &["model"],
    &["manifest", "schedule", "config", "record"],
    &["planner", "gitops", "savings", "import"],
    &["aws"],
    &["kubernetes", "ledger", "outbox"],
    &["commands"],
    &["reconciler"],
    &["runtime"],
];

const MOST_IN_A_FOLDER: usize = 20;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn product_folders() -> Vec<PathBuf> {
    let functions = std::fs::read_dir(root().join("functions")).unwrap();
    let crates = functions.map(|entry| entry.unwrap().path());
    let crates = crates.chain(["shared", "cli"].map(|name| root().join(name)));
    crates.map(|folder| folder.join("src")).collect()
}

#[test]
fn no_files_import_each_other() {
    for folder in product_folders() {
        let files = files_in_cycles(&Sources::read(&folder).graph());
        assert!(files.is_empty(), "these import each other, in {folder:?}: {files:?}");
    }
}

#[test]
fn a_cycle_is_found_through_a_re_export_and_through_an_imported_module() {
    let cycles = |second: &str| {
        let files = [
            ("lib", "mod a; mod b; pub use a::First;"),
            ("a", "use crate::b; pub struct First(b::Second);"),
            ("b", second),
        ];
        files_in_cycles(&Sources::parse(files.map(|(name, text)| (name.into(), text.into()))).graph())
    };
    assert_eq!(cycles("use super::First; pub struct Second(Box<First>);"), ["a", "b"]);
    assert_eq!(cycles("pub struct Second(Box<crate::First>);"), ["a", "b"]);
    assert!(cycles("use std::rc::Rc; pub struct Second; mod tests { use crate::First; }").is_empty());
}

#[test]
fn imports_point_down_and_the_clients_do_not_know_each_other() {
    let layer = |name: &str| LAYERS.iter().position(|row| row.contains(&name)).expect(name);
    for (file, used) in Sources::read(&root().join("shared/src")).graph() {
        // An exported macro is at the crate's root, which is in no layer.
        for other in used.iter().filter(|other| !other.is_empty() && other[0] != file[0]) {
            let (own, theirs) = (layer(&file[0]), layer(&other[0]));
            let are_both_clients = own == theirs && own == layer("ledger");
            assert!(theirs <= own && !are_both_clients, "{file:?} must not use {other:?}");
        }
    }
}

#[test]
fn no_folder_has_more_than_twenty_entries() {
    let tests = ["tests/src", "tests/tests"].map(|name| root().join(name));
    for entry in product_folders().into_iter().chain(tests).flat_map(WalkDir::new) {
        let path = entry.unwrap().into_path();
        let count = std::fs::read_dir(&path).map_or(0, Iterator::count);
        assert!(count <= MOST_IN_A_FOLDER, "{path:?} has {count} entries; group them");
    }
}
