//! The programs in `examples/`, each of which asserts what it shows.

#[test]
fn edit_function() {
    run("edit_function");
}

#[test]
fn own_cost() {
    run("own_cost");
}

#[test]
#[ignore = "needs z3"]
fn own_guard() {
    run("own_guard");
}

#[test]
#[ignore = "needs z3"]
fn own_target() {
    run("own_target");
}

fn run(example: &str) {
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_eqmir")).parent().unwrap();
    let profile = if folder.ends_with("release") { "release" } else { "dev" };
    let manifest = crate::common::path("Cargo.toml");
    let arguments =
        ["run", "--manifest-path", &manifest, "--profile", profile, "--example", example];
    assert!(!crate::common::run(env!("CARGO"), &arguments, "").ok().is_empty());
}
