//! `--report` and `--dot`.

use std::fs;

use regex::Regex;
use serde_json::Value;

use crate::common::{eqmir, path};

const ADD: &str = "name: add
body: |
  bb.0:
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = V_MOV_B32_e32 7, implicit $exec
    %2:vgpr_32 = V_ADD_U32_e64 %0, %1, 0, implicit $exec
    %3:vgpr_32 = COPY $vgpr1
    S_ENDPGM 0, implicit %2, implicit %3
";

fn drawn(arguments: &[&str], input: &str) -> String {
    eqmir(&[arguments, &["-", "-o", "/dev/null"]].concat(), input).ok()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn graphs(page: &str) -> Vec<Value> {
    let scripts = captures(r#"<script type="application/json">(.*?)</script>"#, page);
    scripts.iter().map(|script| serde_json::from_str(script).unwrap()).collect()
}

#[test]
fn the_page_pairs_an_instruction_with_its_replacement_and_marks_the_extracted_node() {
    let page = drawn(&["opt", "--mcpu=gfx1100", "--report=-", "--around=%2"], ADD);
    let row = page.lines().find(|line| line.contains(r#""old">%2:vgpr_32"#)).unwrap();
    assert!(
        row.contains(r#""new">%2:vgpr_32 = V_ADD_U32_e64 %0, 7"#) && row.contains("fold-constant"),
        "{row}"
    );
    let graph = &graphs(&page)[0];
    let class = &graph["classes"][graph["start"].as_u64().unwrap() as usize];
    let marked = |mark: usize| {
        let nodes = class[3].as_array().unwrap().iter().filter(|node| node[mark] == 1);
        nodes.map(|node| node[0].as_str().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!((marked(4), marked(5)), (vec!["V_ADD_U32_e64 %0, %1"], vec!["V_ADD_U32_e64 %0, 7"]));
}

#[test]
fn both_charts_add_up_to_the_total() {
    for (cpu, file) in
        [("gfx1100", "examples/shade.mir"), ("cortex-a9", "tests/arm/cases/negated-chain.mir")]
    {
        let page =
            drawn(&["opt", "--mcpu", cpu, "--report=-"], &fs::read_to_string(path(file)).unwrap());
        let numbers = |pattern: &str, text: &str| -> f64 {
            captures(pattern, text).iter().map(|number| number.parse::<f64>().unwrap()).sum()
        };
        let gain = numbers(r"Modelled cost</dt><dd>(\d+)", &page)
            - numbers(r"Modelled cost</dt><dd>\d+ → (\d+)", &page);
        let charts = captures(r#"(?s)<section class="chart">(.*?)</section>"#, &page);
        assert!(gain > 10.0 && charts.len() == 2);
        for chart in charts {
            assert!((numbers("<b>(.*?)</b>", &chart) - gain).abs() < 2.0, "{gain}: {chart}");
        }
    }
}

#[test]
fn names_from_the_input_stay_text() {
    let markup = r#"</script><img src=x alt="&"><!--<script>"#;
    let folder = tempfile::tempdir().unwrap();
    let (input, rules) = (folder.path().join("<img>.mir"), folder.path().join("named.rules"));
    fs::write(
        &rules,
        "(eqmir-rules 1 amdgpu) (rule <img> (V_ADD_U32_e64 ?x 7) => (V_SUB_U32_e64 ?x -7))",
    )
    .unwrap();
    let scale = fs::read_to_string(path("tests/pipeline/files/scale.mir")).unwrap();
    let name = Regex::new("name: .*").unwrap();
    let symbol = r#"@"</script><img>""#;
    for (command, cpu, text) in [
        ("opt", "gfx1100", ADD.replace("COPY $vgpr1", &format!("V_MOV_B32_e32 {symbol}"))),
        (
            "pipeline",
            "cortex-m7",
            scale.replace("(load (s32))", &format!("(load (s32) from {symbol})")),
        ),
    ] {
        fs::write(&input, &*name.replace(&text, format!("name: '{markup}'"))).unwrap();
        let [input, rules] = [&input, &rules].map(|path| path.to_str().unwrap());
        let page = eqmir(
            &[command, input, "--mcpu", cpu, "--rules", rules, "-o/dev/null", "--report=-"],
            "",
        )
        .ok();
        assert!(!page.contains("<img") && !page.contains("<!--"));
        assert!(page.contains("&lt;/script&gt;&lt;img src=x alt=&quot;&amp;&quot;&gt;"));
        assert_eq!(page.matches("</script>").count(), 1 + graphs(&page).len());
        assert!(graphs(&page).iter().all(|graph| graph.to_string().contains("</script><img>")));
    }
}

#[test]
fn a_schedule_shows_each_instruction_in_its_stage() {
    let scale = fs::read_to_string(path("tests/pipeline/files/scale.mir")).unwrap();
    let page = drawn(&["pipeline", "--mcpu=cortex-m7", "--report=-"], &scale);
    assert_eq!(captures(r"--stage:(\d)", &page), ["0", "1", "2"]);
    assert_eq!(captures(r"--stage:\d.*?\b(V[A-Z]+)", &page), ["VLDRS", "VMULS", "VSTRS"]);
    // Two cycles a stage at 18 pixels each: within the iteration, and then within the kernel.
    assert_eq!(captures(r#""left:(\d+)"#, &page), ["0", "0", "54", "18", "72", "0"]);
}

#[test]
fn dot_holds_what_the_chosen_register_reads() {
    let input = ADD.replace("name: add", r#"name: 'a"\'"#);
    let whole = drawn(&["opt", "--mcpu=gfx1100", "--dot=-"], &input);
    assert!(whole.starts_with(r#"digraph "a\"\\" {"#) && whole.contains("%3 (bb.0)"), "{whole}");
    let part = drawn(&["opt", "--mcpu=gfx1100", "--dot=-", "--around=2"], &input);
    let extracted = captures(r#"label="([^\\\n]*)\\n.*class=extracted"#, &part);
    assert_eq!(extracted, ["COPY $vgpr0", "V_ADD_U32_e64 %0, 7"]);
}

#[test]
fn a_picture_that_fails_leaves_no_output() {
    let folder = tempfile::tempdir().unwrap();
    let [output, page, lost] = ["out.mir", "page.html", "lost/page.html"]
        .map(|name| folder.path().join(name).display().to_string());
    for flags in [["--report", &page, "--around=%9"], ["--report", &lost, "--around=%2"]] {
        let ran =
            eqmir(&[&["opt", "-", "--mcpu=gfx1100", "-o", &output], &flags[..]].concat(), ADD);
        assert_eq!((ran.code, fs::read_dir(&folder).unwrap().count()), (Some(2), 0), "{ran:?}");
    }
}
