//! Imports point one way: each layer uses only those below it. `docs/architecture.md` says what each is for.

use std::path::{Path, PathBuf};

/// From the lowest up. The modules that are not named lie below all of these.
const CRATE: &[&str] =
    &["gpu", "nn", "eval", "train", "gflownet", "envs", "kidney", "survey", "report", "cli"];
const KIDNEY: &[&str] = &[
    "ids",
    "value",
    "pool",
    "generate",
    "objective",
    "plan",
    "problem",
    "search",
    "packing",
    "policy",
    "source",
    "jobs",
];

/// The source files of a module, without its tests.
fn files(path: &Path) -> Vec<PathBuf> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        Vec::new()
    } else if path.is_dir() {
        path.read_dir().unwrap().flat_map(|entry| files(&entry.unwrap().path())).collect()
    } else {
        vec![path.with_extension("rs")]
    }
}

/// The file without its comments and its tests.
fn code(path: &Path) -> String {
    let text = std::fs::read_to_string(path).unwrap();
    let shipped = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    shipped.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// The names that follow `prefix`, alone or in braces.
fn imports<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let mut names = Vec::new();
    for rest in code.split(prefix).skip(1) {
        match rest.strip_prefix('{') {
            Some(group) => names.extend(words(group.split(';').next().unwrap())),
            None => names.extend(words(rest).next()),
        }
    }
    names
}

/// Each import that points up, whether it names a layer or something that the folder's `root` file exports from one.
fn upward_imports(folder: &str, root: &str, prefix: &str, layers: &[&str]) -> Vec<String> {
    let folder = Path::new(folder);
    let root = code(&folder.join(root));
    let layer_of = |name: &str| {
        let exports = root.split("pub use ").skip(1).map(|rest| rest.split(';').next().unwrap());
        let mut holding = exports
            .filter(|export| words(export).last() == Some(name) || imports(export, "::").contains(&name));
        let module = holding.next().and_then(|export| words(export).next());
        layers
            .iter()
            .position(|&layer| layer == name)
            .or(layers.iter().position(|&layer| Some(layer) == module))
    };
    let mut upward = Vec::new();
    for (level, layer) in layers.iter().enumerate() {
        for file in files(&folder.join(layer)) {
            // From this file, so many `super`s reach the folder too.
            let depth =
                file.strip_prefix(folder).unwrap().iter().count() - usize::from(file.ends_with("mod.rs"));
            let code = code(&file);
            for name in [imports(&code, prefix), imports(&code, &"super::".repeat(depth))].concat() {
                if layer_of(name).is_some_and(|used| used > level) {
                    upward.push(format!("{} uses {name}", file.display()));
                }
            }
        }
    }
    upward
}

#[test]
fn imports_point_down() {
    assert_eq!(upward_imports("src", "lib.rs", "crate::", CRATE), [""; 0]);
    assert_eq!(upward_imports("src/kidney", "mod.rs", "crate::kidney::", KIDNEY), [""; 0]);
}

#[test]
fn an_import_that_points_up_is_found() {
    let found = upward_imports("src/kidney", "mod.rs", "crate::kidney::", &["jobs", "pool"]);
    assert!(found.iter().any(|import| import.ends_with("problem.rs uses Pool")), "{found:?}");
}

#[test]
fn every_part_of_kidney_has_a_layer() {
    for entry in Path::new("src/kidney").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert!(name == "mod" || KIDNEY.contains(&name), "{name}");
    }
}
