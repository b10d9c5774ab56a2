//! Writes a formula as SMT-LIB. Terms are numbered in the order of a walk from the root, so that
//! two formulas of one shape have one text.

use std::fmt::Write;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::formula::Formula;
use crate::lang::semantics::{Prim, Term, TermId, float};
use crate::support::bits::mask;

/// A format in which any float can be scaled by any power of two up to [`MAX_SCALE`] exactly.
const WIDE_EXPONENT_BITS: u16 = 14;
const MAX_SCALE: u128 = 2200;

/// How much a query forgets. Forgetting can only add models, so `unsat` is a proof all the same.
#[derive(Clone, Copy)]
pub(super) struct Precision<'a> {
    /// Costly operations among these terms become unknown values.
    pub cut: Option<&'a FxHashSet<TermId>>,
    /// Otherwise floating-point arithmetic, and products of unknown integers, are unknown functions.
    pub has_arithmetic: bool,
}

impl Precision<'_> {
    pub const EXACT: Self = Self { cut: None, has_arithmetic: true };
}

pub(super) struct Query {
    pub text: String,
    /// Whether nothing was forgotten, so that a model is a counterexample.
    pub is_exact: bool,
    pub names: FxHashMap<TermId, String>,
}

struct SmtWriter<'a> {
    formula: &'a Formula,
    precision: Precision<'a>,
    query: Query,
    uses_floats: bool,
    /// The results of unknown functions.
    applied: Vec<TermId>,
}

/// Asks whether `goal` can be 1. The terms in `shown` get names too.
pub(super) fn write(
    formula: &Formula,
    goal: TermId,
    shown: &[TermId],
    precision: Precision,
) -> Query {
    let query = Query { text: String::new(), is_exact: true, names: FxHashMap::default() };
    let mut writer =
        SmtWriter { formula, precision, query, uses_floats: false, applied: Vec::new() };
    let goal = writer.name(goal);
    writer.assert(format!("(= {goal} #b1)"));
    shown.iter().for_each(|&term| drop(writer.name(term)));
    let mut next = 0;
    while let Some(&later) = writer.applied.get(next) {
        (0..next).for_each(|earlier| writer.congruence(writer.applied[earlier], later));
        next += 1;
    }
    let logic = if writer.uses_floats { "QF_BVFP" } else { "QF_BV" };
    Query { text: format!("(set-logic {logic})\n{}", writer.query.text), ..writer.query }
}

fn constant(value: u128, bits: u16) -> String {
    format!("(_ bv{value} {bits})")
}

fn extract(name: &str, offset: u16, bits: u16) -> String {
    format!("((_ extract {} {offset}) {name})", offset + bits - 1)
}

fn truth(condition: &str) -> String {
    format!("(ite {condition} #b1 #b0)")
}

fn magnitude(name: &str, bits: u16) -> String {
    extract(name, 0, bits - 1)
}

fn is_nan(name: &str, bits: u16) -> String {
    format!("(bvugt {} {})", magnitude(name, bits), constant(float::infinity(bits), bits - 1))
}

/// What is so of any number that is converted to a wider format: it keeps its sign, and is no denormal there.
fn widened(wide: &str, bits: u16, narrow: &str, narrow_bits: u16) -> String {
    let size = magnitude(wide, bits);
    let [zero, least] = [0, 1 << float::fraction_bits(bits)].map(|it| constant(it, bits - 1));
    let signs = [extract(wide, bits - 1, 1), extract(narrow, narrow_bits - 1, 1)].join(" ");
    let is_nan = is_nan(narrow, narrow_bits);
    format!("(or {is_nan} (and (= {signs}) (or (= {size} {zero}) (bvuge {size} {least}))))")
}

fn double(value: f64) -> String {
    format!("({} {})", to_format(64), constant(value.to_bits().into(), 64))
}

fn to_format(bits: u16) -> String {
    let fraction = float::fraction_bits(bits);
    format!("(_ to_fp {} {})", bits - 1 - fraction, fraction + 1)
}

impl SmtWriter<'_> {
    fn assert(&mut self, condition: String) {
        let _ = writeln!(self.query.text, "(assert {condition})");
    }

    fn is_cut(&self, id: TermId) -> bool {
        let prim = self.formula.terms[id].prim;
        let is_costly = float::is_arithmetic(prim)
            || prim == Prim::Mul
            || self.formula.application(id).is_some_and(|each| {
                each.function == "approximate" || each.function.starts_with("opaque ")
            });
        is_costly && self.precision.cut.is_some_and(|cut| cut.contains(&id))
    }

    /// Defines the term and all below it.
    fn name(&mut self, root: TermId) -> String {
        let mut pending = vec![root];
        while let Some(&id) = pending.last() {
            let args = if self.is_cut(id) { &[][..] } else { &self.formula.terms[id].args };
            match args.iter().find(|arg| !self.query.names.contains_key(arg)) {
                Some(&arg) => pending.push(arg),
                None if self.query.names.contains_key(&id) => drop(pending.pop()),
                None => self.define(id),
            }
        }
        self.query.names[&root].clone()
    }

    fn define(&mut self, id: TermId) {
        let term = &self.formula.terms[id];
        if let Prim::Const(value) = term.prim {
            self.query.names.insert(id, constant(value, term.bits));
            return;
        }
        let name = format!("t{}", self.query.names.len());
        let sort = format!("(_ BitVec {})", term.bits);
        self.query.names.insert(id, name.clone());
        let is_arithmetic = float::is_arithmetic(term.prim)
            || term.prim == Prim::Mul
                && !self.precision.has_arithmetic
                && self.formula.terms.value_of(term.args[1]).is_none();
        if self.is_cut(id) || is_arithmetic || matches!(term.prim, Prim::Input(_)) {
            let _ = writeln!(self.query.text, "(declare-fun {name} () {sort})");
        }
        if self.is_cut(id) {
            self.query.is_exact = false;
            return;
        }
        let args = term.args.iter().map(|arg| self.query.names[arg].clone()).collect_vec();
        let widths = term.args.iter().map(|&arg| self.formula.bits(arg)).collect_vec();
        if is_arithmetic && self.precision.has_arithmetic {
            self.uses_floats = true;
            self.assert(exact_float(&name, term, &args, &widths));
        } else if is_arithmetic {
            self.query.is_exact = false;
            self.applied.push(id);
            for arg in args[..float::float_arguments(term.prim)].iter() {
                let gives = if float::gives_float(term.prim) {
                    is_nan(&name, term.bits)
                } else {
                    format!("(= {name} {})", constant(0, term.bits))
                };
                self.assert(format!("(=> {} {gives})", is_nan(arg, widths[0])));
            }
            if term.prim == Prim::Fconvert && term.bits > widths[0] {
                self.assert(widened(&name, term.bits, &args[0], widths[0]));
            }
        } else if let Some(application) = self.formula.application(id) {
            if !application.args.is_empty() {
                self.applied.push(id);
            }
        } else {
            let body = bit_vector(term, &args, &widths);
            let _ = writeln!(self.query.text, "(define-fun {name} () {sort} {body})");
        }
    }

    /// If both apply one function, says that equal arguments give equal results.
    fn congruence(&mut self, a: TermId, b: TermId) {
        let formula = self.formula;
        let [(function, a_args), (other, b_args)] = [a, b].map(|id| {
            let term = &formula.terms[id];
            let (function, args) = match formula.application(id) {
                Some(each) => (Ok(&each.function), &*each.args),
                None => (Err(term.prim), &*term.args),
            };
            ((function, term.bits, args.iter().map(|&arg| formula.bits(arg)).collect_vec()), args)
        });
        if function != other {
            return;
        }
        let [x, y] =
            [a_args, b_args].map(|args| args.iter().map(|&arg| self.name(arg)).collect_vec());
        let mut equal = x.iter().zip(&y).map(|(x, y)| format!("(= {x} {y})")).collect_vec();
        let bits = function.1;
        let either_order = |part: &dyn Fn(&str) -> String| {
            let [x0, x1, y0, y1] = [&x[0], &x[1], &y[0], &y[1]].map(|name| part(name));
            format!("(or (and (= {x0} {y0}) (= {x1} {y1})) (and (= {x0} {y1}) (= {x1} {y0})))")
        };
        match function.0 {
            Err(Prim::Fadd | Prim::Mul) => {
                drop(equal.splice(..2, [either_order(&|name| name.into())]))
            }
            Err(Prim::Fconvert) if bits > function.2[0] => {
                let [x, y] = [&x[0], &y[0]].map(|name| magnitude(name, function.2[0]));
                let [a, b] = [a, b].map(|id| magnitude(&self.name(id), bits));
                self.assert(format!("(=> (= {x} {y}) (= {a} {b}))"));
            }
            // A product depends on its factors' signs only through its own.
            Err(Prim::Fmul | Prim::Fma) => {
                let [x, y] = [&x, &y]
                    .map(|args| extract(&format!("(bvxor {} {})", args[0], args[1]), bits - 1, 1));
                equal[0] = either_order(&|name| magnitude(name, bits));
                equal[1] = format!("(= {x} {y})");
            }
            _ => {}
        }
        let [a, b] = [a, b].map(|id| self.name(id));
        self.assert(format!("(=> (and true {}) (= {a} {b}))", equal.join(" ")));
    }
}

fn bit_vector(term: &Term, args: &[String], widths: &[u16]) -> String {
    let a = &*args[0];
    let b = args.get(1).map_or("", |b| &**b);
    let width = widths[0];
    let call = |function: &str| format!("({function} {})", args.join(" "));
    let pick = |test: &str| format!("(ite {} {a} {b})", call(test));
    let each_bit = || (0..width).map(|bit| extract(a, bit, 1));
    match term.prim {
        Prim::Not => call("bvnot"),
        Prim::And => call("bvand"),
        Prim::Or => call("bvor"),
        Prim::Xor => call("bvxor"),
        Prim::Add => call("bvadd"),
        Prim::Sub => call("bvsub"),
        Prim::Mul => call("bvmul"),
        Prim::Udiv => call("bvudiv"),
        Prim::Shl => call("bvshl"),
        Prim::Lshr => call("bvlshr"),
        Prim::Ashr => call("bvashr"),
        Prim::Concat => call("concat"),
        Prim::Eq => truth(&call("=")),
        Prim::Ult => truth(&call("bvult")),
        Prim::Slt => truth(&call("bvslt")),
        Prim::Umin => pick("bvult"),
        Prim::Umax => pick("bvugt"),
        Prim::Smin => pick("bvslt"),
        Prim::Smax => pick("bvsgt"),
        Prim::If => format!("(ite (= {a} #b1) {b} {})", args[2]),
        Prim::Slice(offset) => extract(a, offset, term.bits),
        Prim::Sext => format!("((_ sign_extend {}) {a})", term.bits - width),
        Prim::LeadingZeros => each_bit().zip((0..width).rev()).fold(
            constant(width.into(), width),
            |lower, (bit, count)| {
                format!("(ite (= {bit} #b1) {} {lower})", constant(count.into(), width))
            },
        ),
        Prim::CountOnes => each_bit().fold(constant(0, width), |sum, bit| {
            format!("(bvadd {sum} ((_ zero_extend {}) {bit}))", width - 1)
        }),
        Prim::ReverseBits => {
            each_bit().reduce(|high, bit| format!("(concat {high} {bit})")).unwrap_or_default()
        }
        Prim::Flt | Prim::Feq => {
            // As signed integers these keys are in the order of the floats, with both zeros 0.
            let [x, y] = [a, b].map(|name| {
                let size = format!("((_ zero_extend 1) {})", magnitude(name, width));
                format!("(ite (= {} #b1) (bvneg {size}) {size})", extract(name, width - 1, 1))
            });
            let test = if term.prim == Prim::Flt { "bvslt" } else { "=" };
            let [a, b] = [a, b].map(|name| is_nan(name, width));
            truth(&format!("(and (not {a}) (not {b}) ({test} {x} {y}))"))
        }
        prim => unreachable!("the encoder replaces {prim:?}"),
    }
}

/// That `name` holds the operation's result, which for a NaN is any NaN.
fn exact_float(name: &str, term: &Term, args: &[String], widths: &[u16]) -> String {
    let bits = term.bits;
    let format = to_format(term.bits);
    let floats = args[..float::float_arguments(term.prim)].iter();
    let floats = floats.map(|arg| format!("({} {arg})", to_format(widths[0]))).join(" ");
    let mode = &args[args.len() - 1];
    let mode = format!(
        "(ite (= {mode} #b00) RNE (ite (= {mode} #b01) RTP (ite (= {mode} #b10) RTN RTZ)))"
    );
    let result = match term.prim {
        Prim::Fadd => format!("(fp.add {mode} {floats})"),
        Prim::Fmul => format!("(fp.mul {mode} {floats})"),
        Prim::Fma => format!("(fp.fma {mode} {floats})"),
        Prim::Fdiv => format!("(fp.div {mode} {floats})"),
        Prim::Fsqrt => format!("(fp.sqrt {mode} {floats})"),
        Prim::Fround => format!("(fp.roundToIntegral {mode} {floats})"),
        Prim::Fconvert => format!("({format} {mode} {floats})"),
        Prim::SignedToFloat => format!("({format} {mode} {})", args[0]),
        Prim::UnsignedToFloat => format!("({format} {mode} ((_ zero_extend 1) {}))", args[0]),
        Prim::Fscale => {
            let room = widths[1] + WIDE_EXPONENT_BITS;
            let fraction = float::fraction_bits(bits);
            let power = format!("((_ sign_extend {WIDE_EXPONENT_BITS}) {})", args[1]);
            let limit = constant(MAX_SCALE, room);
            let power = format!(
                "(ite (bvsgt {power} {limit}) {limit} (ite (bvslt {power} (bvneg {limit})) (bvneg {limit}) {power}))"
            );
            let bias = constant(mask(WIDE_EXPONENT_BITS - 1), WIDE_EXPONENT_BITS);
            let exponent = format!("(bvadd {} {bias})", extract(&power, 0, WIDE_EXPONENT_BITS));
            let wide = format!("((_ to_fp {WIDE_EXPONENT_BITS} {}) RNE {floats})", fraction + 1);
            format!(
                "({format} {mode} (fp.mul RNE {wide} (fp #b0 {exponent} {})))",
                constant(0, fraction)
            )
        }
        prim => {
            let is_signed = prim == Prim::FloatToSigned;
            let size = bits - u16::from(is_signed);
            let limit = 2_f64.powi(size.into());
            let (low, least) = if is_signed { (-limit, 1 << size) } else { (0.0, 0) };
            let wide = format!("({} RNE {floats})", to_format(64));
            let convert =
                format!("((_ fp.to_{}bv {bits}) RTZ {floats})", if is_signed { 's' } else { 'u' });
            return format!(
                "(= {name} (ite {} {} (ite (fp.leq {wide} {}) {} (ite (fp.geq {wide} {}) {} {convert}))))",
                is_nan(&args[0], widths[0]),
                constant(0, bits),
                double(low),
                constant(least, bits),
                double(limit),
                constant(mask(size), bits),
            );
        }
    };
    format!("(= ({format} {name}) {result})")
}
