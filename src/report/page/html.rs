//! The frame of a page, and escaping.

use std::fmt::{self, Display, Formatter, Write};

/// Text that is safe in an element, and in a quoted attribute.
pub(super) struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '&' => f.write_str("&amp;"),
            '"' => f.write_str("&quot;"),
            '\'' => f.write_str("&#39;"),
            _ => f.write_char(c),
        })
    }
}

/// Writes the page around `body`. Its policy lets it load nothing from anywhere.
pub(super) fn page(
    f: &mut Formatter<'_>,
    command: &str,
    file: &str,
    body: impl FnOnce(&mut Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    let (file, version) = (Text(file), env!("CARGO_PKG_VERSION"));
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    write!(
        f,
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{file}: eqmir {command}</title>
<style>{style}</style>
<header><h1>{file}</h1><span class="soft">eqmir {version} {command}</span>
<label><input type="checkbox" id="all"> Unchanged instructions</label>
<label><input type="checkbox" id="tails"> Implicit and memory operands</label></header>
<main>
"#
    )?;
    body(f)?;
    write!(f, "</main>\n<script>{script}</script>\n</html>\n")
}

/// A row of figures, each with its title.
pub(super) fn totals(f: &mut Formatter<'_>, figures: &[(&str, String)]) -> fmt::Result {
    f.write_str(r#"<dl class="totals">"#)?;
    for (title, figure) in figures {
        write!(f, "<div><dt>{}</dt><dd>{}</dd></div>", Text(title), Text(figure))?;
    }
    f.write_str("</dl>\n")
}

/// `120 → 90 (-25.0%)`
pub(super) fn change([before, after]: [f64; 2], decimals: usize) -> String {
    let both = format!("{before:.decimals$} → {after:.decimals$}");
    match before > 0.0 && before != after {
        true => format!("{both} ({:+.1}%)", (after / before - 1.0) * 100.0),
        false => both,
    }
}

/// Opens the section that `#f{index}` links to. The caller closes its `details`.
pub(super) fn open_function(
    f: &mut Formatter<'_>,
    index: usize,
    name: &str,
    summary: &str,
    is_open: bool,
) -> fmt::Result {
    let (name, summary, open) = (Text(name), Text(summary), if is_open { " open" } else { "" });
    writeln!(
        f,
        r#"<details class="function" id="f{index}"{open}><summary><b>{name}</b> <span class="soft">{summary}</span></summary>"#
    )
}
