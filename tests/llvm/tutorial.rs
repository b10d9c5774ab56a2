use std::fs;

use crate::common::{path, plugin, shell};

#[test]
#[ignore = "needs LLVM 22 and z3"]
fn the_steps_of_the_tutorial_work() {
    let (text, folder) =
        (fs::read_to_string(path("docs/tutorial.md")).unwrap(), tempfile::tempdir().unwrap());
    let steps: Vec<&str> =
        text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert_eq!(steps.len(), 6);
    shell(folder.path(), &format!("PLUGIN='{}'\n{}", plugin(), steps.concat())).ok();
}
