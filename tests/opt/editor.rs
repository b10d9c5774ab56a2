//! Drives `eqmir rules lsp` over its protocol, as an editor does.

use std::fs;
use std::io::BufReader;
use std::process::{Child, ChildStdout, Command, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::common::path;

const URI: &str = "file:///edited/my%20own.rules";

struct Editor {
    server: Child,
    replies: BufReader<ChildStdout>,
    text: String,
}

impl Editor {
    fn start(flags: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_eqmir"));
        command.args(["rules", "lsp"]).args(flags).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut editor = Self { server, replies, text: String::new() };
        let offered = editor.ask("initialize", json!({"capabilities": {}}));
        assert_eq!(offered["result"]["capabilities"]["hoverProvider"], true);
        editor.send(Notification::new("initialized".into(), json!({})));
        let document = json!({"uri": URI, "languageId": "eqmir", "version": 0, "text": ""});
        editor.send(Notification::new(
            "textDocument/didOpen".into(),
            json!({"textDocument": document}),
        ));
        assert!(editor.receive()["params"]["diagnostics"][0]["message"].is_string());
        editor
    }

    fn send(&mut self, message: impl Into<Message>) {
        message.into().write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn receive(&mut self) -> Value {
        json!(Message::read(&mut self.replies).unwrap().unwrap())
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(Request::new(1.into(), method.into(), params));
        self.receive()
    }

    /// Gives the diagnostics.
    fn set_text(&mut self, text: &str) -> Value {
        self.text = text.into();
        let params =
            json!({"textDocument": {"uri": URI, "version": 1}, "contentChanges": [{"text": text}]});
        self.send(Notification::new("textDocument/didChange".into(), params));
        self.receive()["params"]["diagnostics"].take()
    }

    /// With the cursor right after the last `word`.
    fn at(&mut self, method: &str, word: &str) -> Value {
        let before = &self.text[..self.text.rfind(word).unwrap() + word.len()];
        let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
        let position = json!({"line": before.matches('\n').count(), "character": column});
        let params = json!({"textDocument": {"uri": URI}, "position": position});
        self.ask(&format!("textDocument/{method}"), params)["result"].take()
    }

    fn completions(&mut self, text: &str) -> Vec<String> {
        self.set_text(text);
        let items = self.at("completion", text)["items"].take();
        items.as_array().unwrap().iter().map(|it| it["label"].as_str().unwrap().into()).collect()
    }

    fn stop(mut self) {
        self.ask("shutdown", Value::Null);
        self.send(Notification::new("exit".into(), Value::Null));
        assert!(self.server.wait().unwrap().success());
    }
}

#[test]
fn errors_come_and_go_as_one_types() {
    let mut editor = Editor::start(&[]);
    let text = "(eqmir-rules 1 amdgpu)\r\n(rule 😀 (V_NOT_B32_e3 ?x) => ?x)\r\n";
    let found = editor.set_text(text);
    let range = json!({"start": {"line": 1, "character": 10}, "end": {"line": 1, "character": 22}});
    assert_eq!((&found[0]["range"], &found[0]["severity"]), (&range, &json!(1)), "{found}");
    assert!(found[0]["message"].as_str().unwrap().contains("did you mean `V_NOT_B32_e32`"));
    assert_eq!(editor.set_text(&text.replace("e3", "e32")), json!([]));
    assert!(editor.ask("textDocument/rename", json!({}))["error"].is_object());
    assert!(editor.ask("textDocument/hover", json!({}))["error"].is_object());
    editor.stop();
}

#[test]
fn forms_opcodes_and_operands_are_completed_in_an_unfinished_file() {
    let mut editor = Editor::start(&[]);
    assert_eq!(editor.completions("(eqmir-rules 1 arm)\n(ru"), ["rule"]);
    assert_eq!(
        editor.completions("(eqmir-rules 1 arm)\n(rule r (t2sxtab"),
        ["t2SXTAB", "t2SXTAB16"]
    );
    let operands = editor
        .completions("(eqmir-rules 1 amdgpu)\n(rule r (V_ADD_F32_e64 (V_NOT_B32_e32 ?x) :src1");
    assert_eq!(operands, [":src1_modifiers", ":src1"]);
    editor.stop();
}

#[test]
fn a_word_shows_its_meaning_and_leads_to_its_definition() {
    let mut editor = Editor::start(&["--rules", &path("examples/riscv.rules")]);
    editor.set_text("(eqmir-rules 1 amdgpu)\n(define (twice x) (add x x))\n(rule r (S_NOT_B32 ?x) (where (eq (twice ?x) 1))   => ?x)");
    let hover = editor.at("hover", "S_NOT")["contents"]["value"].to_string();
    assert!(hover.contains("sdst") && hover.contains("(not src0)"), "{hover}");
    let own = editor.at("definition", "twice");
    assert_eq!((&own["uri"], &own["range"]["start"]["line"]), (&json!(URI), &json!(1)));
    let shipped = editor.at("definition", "S_NOT");
    let file =
        fs::read_to_string(shipped["uri"].as_str().unwrap().strip_prefix("file://").unwrap());
    let line = shipped["range"]["start"]["line"].as_u64().unwrap() as usize;
    assert!(file.unwrap().lines().nth(line).unwrap().contains("NOT"));
    let params =
        json!({"textDocument": {"uri": URI}, "options": {"tabSize": 2, "insertSpaces": true}});
    let edits = editor.ask("textDocument/formatting", params);
    assert!(edits["result"][0]["newText"].as_str().unwrap().ends_with(" 1)) => ?x)\n"));

    editor.set_text("(eqmir-rules 1 riscv)\n(rule r (XNOR ?x");
    assert!(
        editor.at("definition", "XNOR")["uri"].as_str().unwrap().ends_with("examples/riscv.rules")
    );
    editor.stop();
}

#[test]
fn the_server_ends_if_the_editor_never_speaks() {
    assert_eq!(crate::common::eqmir(&["rules", "lsp"], "").ok(), "");
}
