//! Bad input gets a message with its place and exit status 2.

use std::fs;

use eqmir::Optimizer;
use eqmir::mir::Module;

use crate::common::{eqmir, files, path, shell, snapshot};
use crate::exercise;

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
fn every_command_that_reads_mir_refuses_the_same_files() {
    let example = fs::read_to_string(path("examples/shade.mir")).unwrap();
    let read = |name: &str| fs::read_to_string(path(&format!("tests/{name}.mir"))).unwrap();
    let cut = example[..example.rfind("\n    %").unwrap()].to_owned();
    let all = ["opt", "pipeline", "mine", "check", "prelegalize"];
    for (commands, text, message) in [
        (&all[..], read("opt/errors/other-target"), "x86_64"),
        (&all, read("opt/errors/llvm-ir"), "this is LLVM IR"),
        (&all, read("opt/errors/undefined-register"), "is never defined"),
        (&all, cut, "is cut short"),
        (&all, "BC\0".into(), "binary file"),
        (&all[..4], read("opt/errors/no-cpu"), "names no CPU"),
        (&all[..4], read("spirv/cases/odd-width"), "use `eqmir prelegalize"),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let name = file.path().to_str().unwrap();
        for &command in commands {
            let ran = eqmir(&[command, name, name][..if command == "check" { 3 } else { 2 }], "");
            let is_refused = ran.code == Some(2) && ran.stdout.is_empty();
            assert!(is_refused && ran.stderr.contains(message), "{command}: {ran:?}");
        }
    }
}

#[test]
fn an_older_llvm_is_named_once() {
    let text = fs::read_to_string(path("examples/shade.mir")).unwrap();
    let simplified_by_19 = text.replace("isSSA:           true\n", "");
    let printed_by_21 = text.replace("frameInfo:\n", "frameInfo:\n  savePoint:       ''\n");
    for command in ["opt", "pipeline"] {
        for (text, count) in [(&text, 0), (&simplified_by_19, 1), (&printed_by_21, 1)] {
            let ran = eqmir(&[command, "-"], text);
            assert_eq!(ran.stderr.matches("an LLVM older than 22").count(), count);
            assert!(ran.ok().contains("S_ENDPGM"));
        }
    }
}

#[test]
fn what_the_fuzzers_run_accepts_good_input() {
    let read = |name: &str| fs::read(path(name)).unwrap();
    assert!(exercise::mir(&read("examples/shade.mir")));
    assert!(exercise::rules(&read("tests/released/files/signs.rules")));
    assert!(exercise::optimizer(&read("tests/arm/cases/lane-stays.mir")));
    assert!(exercise::pipeliner(&read("tests/pipeline/files/scale.mir")));
    assert!(exercise::prelegalizer(&read("tests/spirv/cases/simplify.mir")));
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
    let optimizer = Optimizer::builder().build().unwrap();
    let code = |text: &str| {
        let mut module = Module::parse("saved.mir", text).unwrap();
        optimizer.optimize_module(&mut module).unwrap();
        let output = module.to_string();
        let lines = output.lines().map(|line| line.split(';').next().unwrap().trim());
        lines.filter(|line| line.contains(" = ")).collect::<Vec<_>>().join("\n")
    };
    // llc printed this with -simplify-mir.
    let text = fs::read_to_string(path("examples/shade.mir")).unwrap();
    let commented = text
        .replace("implicit $exec\n", "implicit $exec ; it's (größer\n")
        .replace("body:", "# a: {\nbody:");
    for variant in saved_forms(&text).into_iter().chain([text.replace(", %", ",\t%"), commented]) {
        assert_eq!(code(&variant), code(&text));
    }
    // The CPU is found only if the name is understood in both YAML and IR.
    let renamed = text
        .replace("@shade(", "@\"gr\\C3\\B6\\C3\\9Fe: '1'\"(")
        .replace(" shade\n", " 'größe: ''1'''\n");
    assert_eq!(Module::parse("renamed.mir", &renamed).unwrap().functions()[0].name(), "größe: '1'");
    assert_eq!(code(&renamed), code(&text));
}

#[test]
fn rule_files_as_people_save_them_do_the_same() {
    let code = |rules: &str| {
        let builder = Optimizer::builder().cpu("gfx1030").default_rules(false);
        let optimizer = builder.rules_text("saved.rules", rules).build().unwrap();
        let mut module = Module::open(path("tests/released/files/signs.mir")).unwrap();
        let report = optimizer.optimize_module(&mut module).unwrap();
        assert!(report.functions().iter().all(|function| function.rules().count() > 0));
        module.to_string()
    };
    let text = fs::read_to_string(path("tests/released/files/signs.rules")).unwrap();
    let others = [
        text.replace(' ', "\t"),
        text.replace('\n', " ; größer (\n"),
        text.replace("(rule ", "(rule größe-"),
    ];
    for variant in saved_forms(&text).into_iter().chain(others) {
        assert_eq!(code(&variant), code(&text));
    }
}

fn saved_forms(text: &str) -> [String; 5] {
    [
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        format!("\u{feff}{text}"),
        text.replace('\n', "  \n"),
        text.trim_end().into(),
    ]
}

#[test]
fn text_that_llc_would_resume_wrongly_is_only_looked_at() {
    let call = "name: f\nbody: |\n  bb.0:\n    $sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, csr_amdgpu\n";
    let variadic =
        "name: f\nframeInfo:\n  hasVAStart: true\nbody: |\n  bb.0:\n    BX_RET 14, $noreg\n";
    for (cpu, text, loss) in
        [("gfx942", call, "makes calls"), ("cortex-a9", variadic, "variable arguments")]
    {
        for command in ["opt", "pipeline"] {
            let ran = eqmir(&[command, "-", "--mcpu", cpu], text);
            assert!(
                ran.code == Some(2) && ran.stdout.is_empty() && ran.stderr.contains(loss),
                "{ran:?}"
            );
            eqmir(&[command, "-", "--mcpu", cpu, "--stats", "-o", "/dev/null"], text).ok();
        }
        eqmir(&["mine", "-", "--mcpu", cpu], text).ok();
        eqmir(&["discover", "-", "--mcpu", cpu, "--no-cache"], text).ok();

        let optimizer = Optimizer::builder().cpu(cpu).build().unwrap();
        let mut module = Module::parse("lossy.mir", text).unwrap();
        assert!(optimizer.optimize_module(&mut module).unwrap_err().to_string().contains(loss));
        assert!(
            optimizer.pipeline_module(&mut module, None).unwrap_err().to_string().contains(loss)
        );
        optimizer.optimize_function(&mut module.functions_mut()[0]).unwrap();
    }
}

#[test]
fn a_folder_of_rules_may_hold_what_editors_and_links_leave() {
    let folder = tempfile::tempdir().unwrap();
    let script = "mkdir -p .set/sub .set/.git; cd .set; echo junk | tee .git/old.rules >._my.rules
        echo '(eqmir-rules 1 amdgpu) (rule mine (V_NOT_B32_e32 (V_NOT_B32_e32 ?x)) => ?x)' >sub/my.rules
        ln -s absent .#my.rules; ln -s absent notes; ln -s .. sub/up; cd ..
        eqmir rules list .set | grep -c ' mine$'";
    assert_eq!(shell(folder.path(), script).ok(), "1\n");
    let broken = shell(folder.path(), "ln -s absent .set/lost.rules; eqmir rules list .set");
    assert!(broken.code == Some(2) && broken.stderr.contains("lost.rules"), "{broken:?}");
}
