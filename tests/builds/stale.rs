//! Caches and dependency files follow the plugin and every rule file.

use crate::Project;

/// The rules are in `set/`, and the plugin is a copy that may be changed.
const START: &str = "export EQMIR_PLUGIN=\"$PWD/copy.so\"; W='eqmir wrap --rules set --'";
const FILES: &str = "mkdir -p set/sub/deep; cp mine.rules set/sub/deep; cp \"$LIB\" copy.so";

/// Each changes what is loaded, and leaves the earlier ones in place.
const CHANGES: [&str; 4] = [
    "echo '(weight pressure 3)' >>set/sub/deep/mine.rules",
    "echo '(eqmir-rules 1 amdgpu)' >set/sub/new.rules",
    "rm set/sub/deep/mine.rules",
    "echo >>copy.so",
];

#[test]
#[ignore = "needs LLVM 22"]
fn a_thinlto_cache_is_used_only_while_nothing_has_changed() {
    let project = Project::new();
    let sources = "$CL -flto=thin -c shade.cl; echo --thinlto-cache-dir=cache >for-lld
        $HIP -fgpu-rdc --offload-new-driver -foffload-lto=thin -c centre.hip";
    project.run(&format!("{FILES}; {sources}")).ok();
    let links = [
        "$CL -flto=thin shade.o -Wl,--thinlto-cache-dir=cache",
        "$CL shade.o -Wl,@for-lld",
        "$HIP -fgpu-rdc --offload-new-driver -foffload-lto=thin --hip-link -no-hip-rt -shared centre.o \
         -Xoffload-linker --thinlto-cache-dir=cache",
    ];
    let entries_after = |link: &str| -> usize {
        let script = format!("{START}; $W {link}; ls cache | grep -c ^llvmcache-");
        project.run(&script).ok().trim().parse().unwrap()
    };
    let mut entries = links.map(entries_after)[2];
    assert_eq!(links.map(entries_after), [entries; 3]);
    for (change, link) in CHANGES.iter().zip(links.iter().cycle()) {
        project.run(change).ok();
        let before = std::mem::replace(&mut entries, entries_after(link));
        assert!(entries > before, "{change}; {link}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn make_builds_again_after_any_change() {
    let project = Project::new();
    let builds = "$W $CL -MD -MF compiled.d -c shade.cl -o compiled
        $W $CL -flto -MD -MF at-once.d shade.cl -o at-once
        $CL -flto -c shade.cl; $W $CL -flto shade.o -Wl,--dependency-file,linked.d -o linked";
    let makefile = r"printf 'include compiled.d at-once.d linked.d\ncompiled at-once linked:\n\t@echo $@\n' >Makefile";
    project.run(&format!("{FILES}; {makefile}")).ok();
    let rebuilt = || project.run("make -s compiled at-once linked").ok();
    for change in CHANGES {
        project.run(&format!("{START}; {builds}; find . -exec touch -d @1000000000 {{}} +")).ok();
        project.run("touch -d '-1 minute' compiled at-once linked").ok();
        assert_eq!(rebuilt(), "");
        project.run(change).ok();
        assert_eq!(rebuilt(), "compiled\nat-once\nlinked\n", "{change}");
    }
}
