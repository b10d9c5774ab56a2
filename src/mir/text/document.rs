//! The YAML layer. Only the entries that we interpret go through a YAML parser; the rest are kept
//! as they were written.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use yaml_rust2::{Yaml, YamlLoader};

use super::attributes::annotate;
use super::body::BodyParser;
use super::printer::Printer;
use crate::mir::function::Section;
use crate::mir::ir::EmbeddedIr;
use crate::mir::scan::{quote, split_before};
use crate::mir::{MachineFunction, Module};
use crate::support::error::{Error, ErrorKind, Source};

/// How deeply an entry that we interpret may nest. LLVM's own go three levels deep.
const MAX_YAML_DEPTH: usize = 32;

impl Module {
    /// Parses MIR text. `file_name` only appears in errors.
    pub fn parse(file_name: &str, text: &str) -> Result<Self, Error> {
        parse_module(Source::new(ErrorKind::Mir, file_name, text))
    }

    /// Parses all that `reader` holds. `file_name` only appears in errors.
    pub fn read(file_name: &str, reader: impl std::io::Read) -> Result<Self, Error> {
        parse_module(Source::read(ErrorKind::Mir, file_name, reader)?)
    }

    /// Parses a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        parse_module(Source::open(ErrorKind::Mir, path.as_ref())?)
    }
}

fn parse_module(source: Source) -> Result<Module, Error> {
    let source = &Arc::new(source);
    let text = &*source.text;
    let mut documents = split_before(text, |line| line.starts_with("---"));

    let is_ir = |document: &str| document.strip_prefix("---").is_some_and(is_block_scalar);
    let is_empty = |document: &str| {
        document.lines().all(|line| is_filler(line) || matches!(line.trim_end(), "---" | "..."))
    };
    let preamble = documents.iter().take_while(|text| is_ir(text) || is_empty(text)).count();
    let preamble_end = documents.drain(..preamble).map(str::len).sum();
    let ir = EmbeddedIr::scan(&text[..preamble_end]);

    let mut module = Module { preamble: text[..preamble_end].into(), ..Module::default() };
    if let Some(last) = documents.iter().rfind(|document| !is_empty(document)) {
        let printer = Printer::of(&module.preamble, last);
        module.is_from_older_llvm = printer == Printer::OlderLlc;
        // What is left of a cut function often parses, and would pass for the whole.
        if printer != Printer::Other && !is_closed(last) {
            let end = source.span_of(last.trim_end()).end;
            return Err(source
                .error(end..end, "the file is cut short: llc ends each function with `...`")
                .with_hint("if nothing is missing, add that line"));
        }
    }
    for document in documents {
        match module.functions.last_mut() {
            Some(last) if is_empty(document) => push_verbatim(&mut last.sections, document),
            _ => {
                let mut function = parse_function(source, document)?;
                annotate(&mut function, &ir);
                function.read_accesses(&ir);
                module.functions.push(function);
            }
        }
    }
    if module.functions.is_empty() {
        let end = text.trim_end().len();
        return Err(source.error(end..end, "the file ends before any machine function"));
    }
    Ok(module)
}

fn is_filler(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with(['#', '%'])
}

fn is_closed(document: &str) -> bool {
    document.lines().any(|line| line.starts_with("..."))
}

fn is_block_scalar(value: &str) -> bool {
    value.trim_start_matches([' ', '\t']).starts_with('|')
}

fn push_verbatim(sections: &mut Vec<Section>, text: &str) {
    let newline = if text.ends_with('\n') { "" } else { "\n" };
    sections.push(Section::Verbatim(format!("{text}{newline}").into()));
}

fn parse_function(source: &Arc<Source>, document: &str) -> Result<MachineFunction, Error> {
    // A list may sit at its key's indentation, and a comment may sit anywhere.
    let continues =
        |line: &str| line.starts_with([' ', '\t', '\n', '#', '}', ']']) || line.starts_with("- ");
    let mut parser = BodyParser::new(source);
    let (mut sections, mut name, mut body) = (Vec::new(), None, None);
    let mut keys = FxHashSet::default();
    for entry in split_before(document, |line| !continues(line)) {
        let first_line = entry.lines().next().unwrap_or_default();
        // A file without `---` may still open with blank lines and comments.
        if entry.starts_with("---") || entry.starts_with("...") || entry.lines().all(is_filler) {
            push_verbatim(&mut sections, entry);
            continue;
        }
        let is_key = |key: &str| {
            key.trim_end().chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        let Some((key, value)) = first_line.split_once(':').filter(|(key, _)| is_key(key)) else {
            return Err(not_mir(source, first_line));
        };
        if !keys.insert(key.trim_end()) {
            return Err(source
                .error_at(key, format!("a second `{}`", key.trim_end()))
                .with_hint("each function starts with a line `---`"));
        }
        match key.trim_end() {
            "name" => name = scalar(&yaml_value(source, entry)?),
            "isSSA" if yaml_value(source, entry)?.as_bool() == Some(false) => {
                parser.function.set_attribute("not-ssa", "");
            }
            "machineFunctionInfo" => {
                parser.function.set_attribute("machine-function-info", "");
                flatten("", &yaml_value(source, entry)?, &mut parser.function);
            }
            "liveins" => parser.reserve_numbers_in(entry),
            "registers" => {
                declare_registers(source, entry, &mut parser)?;
                sections.push(Section::Registers);
                continue;
            }
            "body" if is_block_scalar(value) => {
                // A YAML comment ends the block.
                let mut parts =
                    split_before(&entry[first_line.len()..], |line| line.starts_with('#'));
                body = Some(parts.remove(0));
                push_verbatim(&mut sections, first_line);
                sections.push(Section::Body);
                parts.iter().for_each(|comment| push_verbatim(&mut sections, comment));
                continue;
            }
            "body" if !matches!(value.trim(), "" | "''") => {
                return Err(source.error_at(value.trim(), "expected `body: |` and indented lines"));
            }
            _ => {}
        }
        push_verbatim(&mut sections, entry);
    }
    let start = document.lines().next().unwrap_or(document);
    let name = name.ok_or_else(|| source.error_at(start, "this function has no `name`"))?;
    if body.is_none() && !is_closed(document) {
        let end = source.span_of(document.trim_end()).end;
        return Err(source.error(end..end, format!("`{name}` ends before its `body`")));
    }
    let function = parser.parse(body.unwrap_or_default())?;
    Ok(MachineFunction { name: name.into(), sections, ..function })
}

fn not_mir(source: &Source, line: &str) -> Error {
    let ir_words = ["; ModuleID", "source_filename", "target ", "define ", "declare "];
    if source.text.lines().any(|line| ir_words.iter().any(|word| line.starts_with(word))) {
        return source
            .error_at(line, "this is LLVM IR, not Machine IR")
            .with_hint("make MIR with `llc-22 -stop-before=PASS`, for example `si-fold-operands`");
    }
    source.error_at(line, "expected a MIR key, such as `name:` or `body:`")
}

/// The value of a top-level `key: value` entry.
fn yaml_value(source: &Source, entry: &str) -> Result<Yaml, Error> {
    use yaml_rust2::parser::{Event, Parser};
    let fail = |at: &yaml_rust2::scanner::Marker, message: &str| {
        let line = entry.lines().nth(at.line().saturating_sub(1)).unwrap_or(entry);
        let column = line.char_indices().nth(at.col()).map_or(line.len(), |(offset, _)| offset);
        source.error_at(&line[column..column], format!("bad YAML: {message}"))
    };
    // The loader recurses and copies aliases, so look for either before it runs.
    let (mut events, mut depth) = (Parser::new_from_str(entry), 0_usize);
    loop {
        match events.next_token().map_err(|error| fail(error.marker(), error.info()))? {
            (Event::StreamEnd, _) => break,
            (Event::Alias(_), at) => return Err(fail(&at, "aliases are not supported")),
            (Event::MappingStart(..) | Event::SequenceStart(..), at) if depth == MAX_YAML_DEPTH => {
                return Err(fail(&at, &format!("nested deeper than {MAX_YAML_DEPTH} levels")));
            }
            (Event::MappingStart(..) | Event::SequenceStart(..), _) => depth += 1,
            (Event::MappingEnd | Event::SequenceEnd, _) => depth -= 1,
            _ => {}
        }
    }
    let loaded = YamlLoader::load_from_str(entry).map_err(|e| fail(e.marker(), e.info()))?;
    let entries = loaded.into_iter().filter_map(Yaml::into_hash).flatten();
    Ok(entries.map(|(_, value)| value).next().unwrap_or(Yaml::Null))
}

fn scalar(value: &Yaml) -> Option<String> {
    match value {
        Yaml::String(text) | Yaml::Real(text) => Some(text.clone()),
        Yaml::Integer(number) => Some(number.to_string()),
        Yaml::Boolean(truth) => Some(truth.to_string()),
        _ => None,
    }
}

fn flatten(prefix: &str, value: &Yaml, function: &mut MachineFunction) {
    for (key, value) in value.as_hash().into_iter().flatten() {
        let path = format!("{prefix}{}", key.as_str().unwrap_or_default());
        match scalar(value) {
            Some(text) => function.set_attribute(&path, &text),
            None => flatten(&format!("{path}."), value, function),
        }
    }
}

fn flow(value: &Yaml) -> String {
    match value {
        Yaml::Array(items) => format!("[ {} ]", items.iter().map(flow).join(", ")),
        other => quote(&scalar(other).unwrap_or_default()),
    }
}

fn declare_registers(source: &Source, entry: &str, parser: &mut BodyParser) -> Result<(), Error> {
    // llc prints thousands of these lines, all alike, and the YAML parser is slow.
    let mut lines = entry.lines().map(str::trim).filter(|line| !line.is_empty());
    if lines.next() == Some("registers:") {
        let plain = lines.map(|line| {
            let fields = line.strip_prefix("- { id: ")?.strip_suffix(" }")?;
            let (id, rest) = fields.split_once(", class: ")?;
            let (class, rest) = crate::mir::scan::split_while(rest, crate::mir::scan::is_name_char);
            let is_whole = !class.is_empty() && (rest.is_empty() || rest.starts_with(','));
            Some((id.parse::<i64>().ok().filter(|_| is_whole)?, class, rest, line))
        });
        if let Some(plain) = plain.collect::<Option<Vec<_>>>() {
            return plain
                .into_iter()
                .try_for_each(|(id, class, rest, line)| parser.declare(id, class, rest, line));
        }
    }
    let key = &entry[.."registers".len()];
    for item in yaml_value(source, entry)? {
        let (Some(id), Some(class)) = (item["id"].as_i64(), item["class"].as_str()) else {
            return Err(source.error_at(key, "each of the `registers` needs an `id` and a `class`"));
        };
        let others = item.as_hash().into_iter().flatten();
        let others = others.filter(|(key, _)| !matches!(key.as_str(), Some("id" | "class")));
        let rest = others.map(|(key, value)| format!(", {}: {}", flow(key), flow(value))).join("");
        parser.declare(id, class, &rest, key)?;
    }
    Ok(())
}
