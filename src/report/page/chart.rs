//! A bar chart of gains.

use std::fmt::{self, Formatter};

use super::html::Text;

pub(super) struct Bar<'a> {
    pub name: &'a str,
    /// Below zero for a loss.
    pub gain: f64,
    pub note: String,
    /// The function to link to.
    pub function: Option<usize>,
}

/// The largest gain comes first.
pub(super) fn write(f: &mut Formatter<'_>, title: &str, mut bars: Vec<Bar>) -> fmt::Result {
    bars.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    let longest = bars.iter().map(|bar| bar.gain.abs()).fold(f64::MIN_POSITIVE, f64::max);
    write!(f, r#"<section class="chart"><h2>{}</h2><div>"#, Text(title))?;
    if bars.is_empty() {
        f.write_str(r#"<span class="soft">Nothing changed.</span>"#)?;
    }
    for Bar { name, gain, note, function } in &bars {
        let (name, note, width) = (Text(name), Text(note), gain.abs() / longest * 100.0);
        let link = function.map_or(String::new(), |index| format!(r##" href="#f{index}""##));
        let class = if *gain < 0.0 { "bar loss" } else { "bar" };
        writeln!(
            f,
            r#"<a{link} title="{name}">{name}</a><span><i class="{class}" style="width:{width:.1}%"></i></span><b>{gain:.1}</b><span class="soft">{note}</span>"#
        )?;
    }
    f.write_str("</div></section>\n")
}
