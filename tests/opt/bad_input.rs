//! Bad input gets a message with its place and exit status 2.

use std::fs;

use eqmir::Optimizer;
use eqmir::mir::Module;

use crate::common::{eqmir, files, path, snapshot};

#[test]
fn bad_files_have_these_messages() {
    for file in [files("tests/opt/errors", "mir"), files("tests/opt/errors", "rules")].concat() {
        let name = file.to_str().unwrap();
        let ran = match name.ends_with(".rules") {
            true => eqmir(&["rules", "check", name], ""),
            false => eqmir(&["opt", name], ""),
        };
        assert_eq!((ran.code, &*ran.stdout), (Some(2), ""), "{name}");
        snapshot(
            &file.with_extension("stderr"),
            &ran.stderr.replace(&path("tests/opt/errors/"), ""),
        );
    }
}

#[test]
fn a_binary_file_is_named_as_one() {
    let ran = eqmir(&["opt", "-"], b"BC\xc0\xde\0\x14");
    assert_eq!(ran.code, Some(2));
    assert!(ran.stderr.contains("binary file"));
}

#[test]
fn deep_nesting_is_refused() {
    let error =
        Optimizer::builder().rules_text("deep.rules", "(".repeat(100_000)).build().unwrap_err();
    assert!(error.to_string().contains("deeper than"));
    let error = Module::parse(
        "deep.mir",
        &format!("name: f\nmachineFunctionInfo: {}", "[".repeat(100_000)),
    )
    .unwrap_err();
    assert_eq!(error.diagnostics()[0].place().unwrap().1, 2);
}

#[test]
fn no_prefix_of_a_file_and_no_missing_character_panics() {
    let optimizer = Optimizer::builder().cpu("gfx1100").build().unwrap();
    let mut accepted = 0;
    for file in files("tests/opt/engine", "mir") {
        let text = fs::read_to_string(file).unwrap();
        for cut in 0..text.len() {
            for damaged in [text[..cut].to_owned(), [&text[..cut], &text[cut + 1..]].concat()]
                .iter()
                .filter(|_| cut % 3 == 0)
            {
                if let Ok(mut module) = Module::parse("damaged.mir", damaged) {
                    accepted += usize::from(optimizer.optimize_module(&mut module).is_ok());
                }
            }
        }
    }
    assert!(accepted > 0);
}

#[test]
fn files_as_people_save_them_give_the_same_code() {
    let code = |text: &str| {
        let output = eqmir(&["opt", "-"], text).ok();
        output
            .lines()
            .filter(|line| line.contains(" = "))
            .map(str::trim)
            .collect::<Vec<_>>()
            .join("\n")
    };
    let text = fs::read_to_string(path("examples/shade.mir")).unwrap();
    let expected = code(&text);
    for variant in [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        text.replace('\n', "  \n"),
        text.trim_end().into(),
        text.replace(", %", ",\t%"),
    ] {
        assert_eq!(code(&variant), expected);
    }
}
