//! The opcodes, in the format of the generated tables. They follow from the widths alone.

use itertools::{Itertools, iproduct};

use super::{CPU, INTEGERS, OTHERS};

/// The widths of integers. Each has a class, `i32`; all other values are in the class `id`.
pub(crate) const WIDTHS: [u32; 5] = [1, 8, 16, 32, 64];
/// LLVM's integer predicates.
pub(crate) const COMPARISONS: [&str; 10] =
    ["EQ", "NE", "UGT", "UGE", "ULT", "ULE", "SGT", "SGE", "SLT", "SLE"];
/// How many registers an `APPLY` may read.
pub(crate) const MAX_APPLIED: usize = 2;

const LOGIC: [&str; 3] = ["AND", "OR", "XOR"];
const ARITHMETIC: [&str; 6] = ["ADD", "SUB", "MUL", "SHL", "LSHR", "ASHR"];
/// The classes are numbered as `WIDTHS`, and this one is last.
const ID: usize = WIDTHS.len();
const BOOL: usize = 0;
/// Too wide for a rule to fold into a constant, which would lose its type.
const ID_BITS: u32 = 128;

/// An opcode's name and its shape.
type Row = (String, String);

/// An instruction with one result. `field` names a last operand that is never a register.
fn row(name: String, result: usize, sources: &[usize], field: Option<&str>) -> Row {
    let sources = sources.iter().enumerate().map(|(index, class)| format!(" src{index}:{class}:-"));
    let field = field.map(|field| format!(" {field}:-:-")).unwrap_or_default();
    let tags = if name.starts_with("CONSTANT") { "constant" } else { "-" };
    (name, format!("{tags} - - 1 dst:{result}:-{}{field}", sources.format("")))
}

fn rows() -> Vec<Row> {
    let structural = [
        ("COPY", "- - - 1 op0:-:- op1:-:-"),
        ("G_PHI", "variadic - - 1 op0:-:-"),
        // What rules cannot see into: one that may go if it is unused, one that must stay, and one
        // that must stay but is no code.
        ("PURE", "variadic - - 0"),
        ("EFFECT", "side-effects,variadic - - 0"),
        ("NOTE", "side-effects,variadic,meta - - 0"),
    ];
    let mut rows = structural.map(|(name, shape)| (name.into(), shape.into())).to_vec();
    rows.push(row("CAST".into(), ID, &[ID], Some("type")));
    for (class, bits) in WIDTHS.into_iter().enumerate() {
        let binary = LOGIC.iter().chain(ARITHMETIC.iter().filter(|_| class != BOOL));
        rows.extend(binary.map(|op| row(format!("{op}_{bits}"), class, &[class; 2], None)));
        rows.push(row(format!("CONSTANT_{bits}"), class, &[class], None));
        rows.push(row(format!("SELECT_{bits}"), class, &[BOOL, class, class], None));
        if class != BOOL {
            let compare = |test| row(format!("ICMP_{test}_{bits}"), BOOL, &[class; 2], None);
            rows.extend(COMPARISONS.map(compare));
            rows.push(row(format!("FROM_BITS_{bits}"), ID, &[class], Some("type")));
            rows.push(row(format!("TO_BITS_{bits}"), class, &[ID], None));
        }
        for (narrow, few) in WIDTHS.into_iter().enumerate().take(class) {
            rows.extend(
                ["ZEXT", "SEXT"]
                    .map(|op| row(format!("{op}_{few}_{bits}"), class, &[narrow], None)),
            );
            rows.push(row(format!("TRUNC_{bits}_{few}"), narrow, &[class], None));
        }
    }
    let suffix = |class: &usize| WIDTHS.get(*class).map_or("ID".into(), u32::to_string);
    for (result, count) in iproduct!(0..=ID, 0..=MAX_APPLIED) {
        for sources in (0..count).map(|_| 0..=ID).multi_cartesian_product() {
            let name =
                format!("APPLY_{}", [&result].into_iter().chain(&sources).map(suffix).join("_"));
            rows.push(row(name, result, &sources, Some("operation")));
        }
    }
    rows.sort();
    rows
}

pub(super) fn text() -> String {
    let mut lines = vec![format!("cpu {CPU} -"), format!("variant {CPU} - 0"), "set 0".into()];
    let integers = WIDTHS.map(|bits| (format!("i{bits}"), bits, INTEGERS));
    for (number, (name, bits, bank)) in
        integers.into_iter().chain([("id".into(), ID_BITS, OTHERS)]).enumerate()
    {
        lines.push(format!("class {name} {bits} {} {} {number}", bank.0, u16::MAX));
    }
    for (number, (name, shape)) in rows().into_iter().enumerate() {
        lines.extend([format!("shape {shape}"), format!("op {name} {number} 0")]);
    }
    lines.join("\n") + "\n"
}
