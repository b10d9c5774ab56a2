use std::fs;
use std::path::Path;

use crate::common::{path, plugin, run};

#[test]
#[ignore = "needs LLVM 22 and z3"]
fn the_steps_of_the_tutorial_work() {
    let (text, folder) =
        (fs::read_to_string(path("docs/tutorial.md")).unwrap(), tempfile::tempdir().unwrap());
    let steps: Vec<&str> =
        text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert_eq!(steps.len(), 4);
    let bin = Path::new(env!("CARGO_BIN_EXE_eqmir")).parent().unwrap().display();
    let script = format!(
        "cd '{}'; PATH='{bin}':$PATH; PLUGIN='{}'\n{}",
        folder.path().display(),
        plugin(),
        steps.concat()
    );
    run("bash", &["-eo", "pipefail", "-c", &script], "").ok();
}
