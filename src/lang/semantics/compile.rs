//! Turns an expression's text into terms, and checks its widths.

use smallvec::SmallVec;

use super::prim::{Prim, TermInput};
use super::term::{TermId, Terms};
use super::{Functions, float};
use crate::lang::syntax::Sexp;
use crate::machine::Subtarget;
use crate::support::bits::MAX_BITS;
use crate::support::error::Error;

/// Limits on one definition after its functions are expanded, far above what ours need.
const MAX_DEPTH: usize = 200;
const MAX_STEPS: usize = 200_000;
const MAX_TERMS: usize = 2_000;
/// Most rules and definitions have fewer.
const USUAL_TERMS: usize = 24;

/// A number takes its width from where it is used.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Named {
    Term(TermId),
    Integer(i128),
    Real(f64),
}

/// Operations whose arguments and result have one width. Those marked `true` take any number.
const UNIFORM: [(&str, Prim, bool); 14] = [
    ("and", Prim::And, true),
    ("or", Prim::Or, true),
    ("xor", Prim::Xor, true),
    ("add", Prim::Add, true),
    ("mul", Prim::Mul, true),
    ("udiv", Prim::Udiv, false),
    ("umin", Prim::Umin, true),
    ("umax", Prim::Umax, true),
    ("smin", Prim::Smin, true),
    ("smax", Prim::Smax, true),
    ("sub", Prim::Sub, false),
    ("shl", Prim::Shl, false),
    ("lshr", Prim::Lshr, false),
    ("ashr", Prim::Ashr, false),
];

/// The other primitives. In a signature, `x` is an argument of the shared width and `f` a float of
/// it, `i` has any width, `r` is a rounding mode, and `w` and `W` give the width of an integer or
/// float result. After the colon, `b` means a result of one bit and `m` a lane mask.
const PRIMITIVES: [(&str, Prim, &str); 29] = [
    ("not", Prim::Not, "x"),
    ("eq", Prim::Eq, "xx:b"),
    ("ult", Prim::Ult, "xx:b"),
    ("slt", Prim::Slt, "xx:b"),
    ("sext", Prim::Sext, "wx"),
    ("leading-zeros", Prim::LeadingZeros, "x"),
    ("count-ones", Prim::CountOnes, "x"),
    ("reverse-bits", Prim::ReverseBits, "x"),
    ("nan", Prim::Nan, "W"),
    ("fadd", Prim::Fadd, "ffr"),
    ("fmul", Prim::Fmul, "ffr"),
    ("fma", Prim::Fma, "fffr"),
    ("fdiv", Prim::Fdiv, "ffr"),
    ("fsqrt", Prim::Fsqrt, "fr"),
    ("fscale", Prim::Fscale, "fir"),
    ("fround", Prim::Fround, "fr"),
    ("fconvert", Prim::Fconvert, "Wfr"),
    ("signed-to-float", Prim::SignedToFloat, "Wxr"),
    ("unsigned-to-float", Prim::UnsignedToFloat, "Wxr"),
    ("float-to-signed", Prim::FloatToSigned, "wf"),
    ("float-to-unsigned", Prim::FloatToUnsigned, "wf"),
    ("flt", Prim::Flt, "ff:b"),
    ("feq", Prim::Feq, "ff:b"),
    ("approximate", Prim::Approximate, "x"),
    ("lane-bit", Prim::LaneBit, "x:b"),
    ("ballot", Prim::Ballot, "x:m"),
    ("read-lane", Prim::ReadLane, "xi"),
    ("first-lane", Prim::FirstLane, "x"),
    ("exchange", Prim::Exchange, "xxi"),
];

const SPECIAL_FORMS: [&str; 11] = [
    "let",
    "if",
    "bits",
    "width",
    "feature",
    "slice",
    "concat",
    "zext",
    "undefined",
    "unspecified",
    "opaque",
];

pub(crate) struct Compiler<'a> {
    pub terms: Terms,
    /// The operands or variables, which the bodies of functions see too.
    pub names: Vec<(String, Named)>,
    subtarget: &'a Subtarget,
    functions: &'a Functions,
    depth: usize,
    steps: usize,
}

/// The arguments of one call.
type Few<T> = SmallVec<[T; 4]>;
type Locals<'s> = [(&'s str, Named)];

impl<'a> Compiler<'a> {
    pub fn new(subtarget: &'a Subtarget, functions: &'a Functions) -> Self {
        Self {
            terms: Terms::with_capacity(USUAL_TERMS),
            names: Vec::with_capacity(USUAL_TERMS),
            subtarget,
            functions,
            depth: 0,
            steps: 0,
        }
    }

    pub fn declare(&mut self, name: &str, input: TermInput, bits: u16) {
        let term = self.terms.add(Prim::Input(input), bits, &[]);
        self.names.push((name.into(), Named::Term(term)));
    }

    pub fn function_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let built_in = UNIFORM.iter().map(|row| row.0).chain(PRIMITIVES.iter().map(|row| row.0));
        built_in.chain(SPECIAL_FORMS).chain(self.functions.names())
    }

    /// The term for an expression that must be `bits` wide.
    pub fn term(&mut self, form: &Sexp, bits: u16) -> Result<TermId, Error> {
        let value = self.value(form, &[])?;
        self.typed(value, bits, form)
    }

    /// The term for an expression of any width.
    pub fn sized_term(&mut self, form: &Sexp) -> Result<TermId, Error> {
        self.sized(form, &[])
    }

    fn typed(&mut self, value: Named, bits: u16, at: &Sexp) -> Result<TermId, Error> {
        match value {
            _ if bits > MAX_BITS => {
                Err(at.error(format!("expressions are at most {MAX_BITS} bits wide, not {bits}")))
            }
            Named::Term(term) if self.terms[term].bits == bits => Ok(term),
            Named::Term(term) => Err(at.error(format!(
                "this is {} bits wide, where {bits} are needed",
                self.terms[term].bits
            ))),
            Named::Integer(number) if bits == MAX_BITS || matches!(number >> bits, 0 | -1) => {
                Ok(self.terms.constant(number as u128, bits))
            }
            Named::Real(number) if float::WIDTHS.contains(&bits) => {
                Ok(self.terms.constant(float::from_f64(number, bits), bits))
            }
            _ => Err(at.error(format!("this number does not fit in {bits} bits"))),
        }
    }

    fn sized(&mut self, form: &Sexp, locals: &Locals) -> Result<TermId, Error> {
        match self.value(form, locals)? {
            Named::Term(term) if self.terms[term].bits <= MAX_BITS => Ok(term),
            Named::Term(_) => {
                Err(form.error(format!("expressions are at most {MAX_BITS} bits wide")))
            }
            _ => Err(no_width(form)),
        }
    }

    /// A width or an offset.
    fn count(&mut self, form: &Sexp, locals: &Locals, least: u16) -> Result<u16, Error> {
        match self.value(form, locals)? {
            Named::Integer(number) if (least.into()..=MAX_BITS.into()).contains(&number) => {
                Ok(number as u16)
            }
            _ => Err(form.error(format!("expected a number from {least} to {MAX_BITS}"))),
        }
    }

    /// Gives all the values the width of those that have one.
    fn unify(&mut self, values: &[(Named, &Sexp)], form: &Sexp) -> Result<Few<TermId>, Error> {
        let bits = values.iter().find_map(|(value, _)| match value {
            Named::Term(term) => Some(self.terms[*term].bits),
            _ => None,
        });
        let bits = bits.ok_or_else(|| no_width(form))?;
        values.iter().map(|&(value, at)| self.typed(value, bits, at)).collect()
    }

    fn values<'s>(
        &mut self,
        forms: &'s [Sexp],
        locals: &Locals,
    ) -> Result<Few<(Named, &'s Sexp)>, Error> {
        forms.iter().map(|form| Ok((self.value(form, locals)?, form))).collect()
    }

    fn value(&mut self, form: &Sexp, locals: &Locals) -> Result<Named, Error> {
        self.steps += 1;
        if self.depth == MAX_DEPTH || self.steps > MAX_STEPS || self.terms.all.len() > MAX_TERMS {
            return Err(form
                .error("this expression is too large")
                .with_hint("a function cannot call itself"));
        }
        self.depth += 1;
        let value = match (form.atom(), form.call()) {
            (Some(word), _) => self.atom(form, word, locals),
            (_, Some((head, arguments))) => self.call(form, head, arguments, locals),
            _ => Err(form.error("expected an expression")),
        };
        self.depth -= 1;
        value
    }

    fn atom(&mut self, form: &Sexp, word: &str, locals: &Locals) -> Result<Named, Error> {
        let declared = self.names.iter().map(|(name, value)| (&**name, *value));
        let named = declared.chain(locals.iter().copied()).rev();
        if let Some((_, value)) = named.clone().find(|(name, _)| *name == word) {
            return Ok(value);
        }
        if let Some(number) = form.integer() {
            return Ok(Named::Integer(number));
        }
        if let Some(number) = word.parse().ok().filter(|_| word.contains('.')) {
            return Ok(Named::Real(number));
        }
        match self.functions.get(form) {
            Some([signature, body]) if signature.atom().is_some() => self.value(body, &[]),
            _ if word.starts_with('?') => Err(form
                .error(format!("variable `{word}` is not bound"))
                .suggest(word, named.map(|(name, _)| name))),
            _ => {
                let known = named.map(|(name, _)| name).chain(self.functions.names());
                Err(form.error(format!("unknown name `{word}`")).suggest(word, known))
            }
        }
    }

    fn call(
        &mut self,
        form: &Sexp,
        head: &str,
        arguments: &[Sexp],
        locals: &Locals,
    ) -> Result<Named, Error> {
        if let Some(function) = self.functions.own(&form.items()[0]) {
            return self.apply(form, function, arguments, locals);
        }
        if SPECIAL_FORMS.contains(&head) {
            return self.special_form(form, head, locals);
        }
        if let Some(&(_, prim, is_variadic)) = UNIFORM.iter().find(|(name, ..)| *name == head) {
            if arguments.len() < 2 || !is_variadic && arguments.len() > 2 {
                return Err(form.error(format!("`{head}` takes two arguments")));
            }
            return self.uniform(form, prim, arguments, locals);
        }
        if let Some(&(_, prim, signature)) = PRIMITIVES.iter().find(|(name, ..)| *name == head) {
            return self.primitive(form, prim, signature, locals);
        }
        let Some(function) = self.functions.get(&form.items()[0]) else {
            let known = self.function_names();
            return Err(form.items()[0]
                .error(format!("unknown function `{head}`"))
                .suggest(head, known));
        };
        self.apply(form, function, arguments, locals)
    }

    fn apply(
        &mut self,
        form: &Sexp,
        [signature, body]: &[Sexp; 2],
        arguments: &[Sexp],
        locals: &Locals,
    ) -> Result<Named, Error> {
        let parameters = signature.items()[1..].iter().filter_map(Sexp::atom);
        if parameters.clone().count() != arguments.len() {
            return Err(form.error(format!("expected `{signature}`")));
        }
        let values = self.values(arguments, locals)?;
        let locals: Few<_> =
            parameters.zip(values).map(|(name, (value, _))| (name, value)).collect();
        self.value(body, &locals)
    }

    fn uniform(
        &mut self,
        form: &Sexp,
        prim: Prim,
        arguments: &[Sexp],
        locals: &Locals,
    ) -> Result<Named, Error> {
        let values = self.values(arguments, locals)?;
        // Arithmetic on bare numbers is exact, and leaves the width open.
        let is_bare = values.iter().all(|(value, _)| matches!(value, Named::Integer(_)));
        let terms = if is_bare {
            values.iter().map(|&(value, at)| self.typed(value, MAX_BITS, at)).collect()
        } else {
            self.unify(&values, form)
        }?;
        let bits = self.terms[terms[0]].bits;
        let result = terms[1..]
            .iter()
            .fold(terms[0], |left, &right| self.terms.add(prim, bits, &[left, right]));
        Ok(match self.terms.value_of(result) {
            Some(number) if is_bare => Named::Integer(number as i128),
            _ => Named::Term(result),
        })
    }

    fn primitive(
        &mut self,
        form: &Sexp,
        prim: Prim,
        signature: &str,
        locals: &Locals,
    ) -> Result<Named, Error> {
        let (letters, result) = signature.split_once(':').unwrap_or((signature, ""));
        let (head, arguments) = form.call().unwrap_or_default();
        if arguments.len() != letters.len() {
            return Err(form.error(format!("`{head}` takes {} arguments", letters.len())));
        }
        let mut shared = Few::new();
        let mut others = Few::new();
        let mut given = None;
        for (letter, argument) in letters.chars().zip(arguments) {
            match letter {
                'w' | 'W' => given = Some(self.count(argument, locals, 1)?),
                'i' => others.push(self.sized(argument, locals)?),
                'r' => {
                    let mode = self.value(argument, locals)?;
                    others.push(self.typed(mode, 2, argument)?);
                }
                _ => shared.push((self.value(argument, locals)?, argument)),
            }
        }
        if let (Prim::Eq, [(Named::Integer(a), _), (Named::Integer(b), _)]) = (prim, &*shared) {
            return Ok(Named::Term(self.terms.constant(u128::from(a == b), 1)));
        }
        let mut args = if shared.is_empty() { Few::new() } else { self.unify(&shared, form)? };
        let width = args.first().map_or(0, |&first| self.terms[first].bits);
        let is_float = |bits| float::WIDTHS.contains(&bits);
        if letters.contains('f') && !is_float(width)
            || letters.contains('W') && !given.is_some_and(is_float)
        {
            return Err(form.error("a float is 16, 32 or 64 bits wide"));
        }
        let bits = match result {
            "b" => 1,
            "m" => self.subtarget.lanes,
            _ => given.unwrap_or(width),
        };
        if prim == Prim::Sext && bits < width || prim == Prim::Ballot && width != 1 {
            return Err(form.error(format!("`{head}` cannot take {width} bits here")));
        }
        args.extend(others);
        Ok(Named::Term(self.terms.add(prim, bits, &args)))
    }

    fn special_form(&mut self, form: &Sexp, head: &str, locals: &Locals) -> Result<Named, Error> {
        let term = match head {
            "let" => {
                let [bindings, body] = form.arguments("(let ((NAME VALUE)...) BODY)")?;
                let mut locals = locals.to_vec();
                for binding in bindings.items() {
                    let [value] = binding.arguments("(NAME VALUE)")?;
                    let value = self.value(value, &locals)?;
                    locals.push((binding.items()[0].word("a name")?, value));
                }
                return self.value(body, &locals);
            }
            "if" => {
                let forms @ [test, then, otherwise] = form.arguments("(if CONDITION THEN ELSE)")?;
                let condition = self.value(test, locals)?;
                let condition = self.typed(condition, 1, test)?;
                // The arm that is not taken need not make sense, as at another width.
                if let Some(truth) = self.terms.value_of(condition) {
                    return self.value(if truth == 1 { then } else { otherwise }, locals);
                }
                let arms = self.values(&forms[1..], locals)?;
                let arms = self.unify(&arms, form)?;
                self.terms.add(Prim::If, self.terms[arms[0]].bits, &[condition, arms[0], arms[1]])
            }
            "bits" => {
                let [bits, inner] = form.arguments("(bits WIDTH VALUE)")?;
                let bits = self.count(bits, locals, 1)?;
                let value = self.value(inner, locals)?;
                self.typed(value, bits, inner)?
            }
            "width" => {
                let [inner] = form.arguments("(width VALUE)")?;
                let Named::Term(term) = self.value(inner, locals)? else {
                    return Err(no_width(inner));
                };
                return Ok(Named::Integer(self.terms[term].bits.into()));
            }
            "feature" => {
                let [name] = form.arguments("(feature NAME)")?;
                self.terms.constant(has_feature(self.subtarget, name)?.into(), 1)
            }
            "slice" => {
                let [offset, bits, inner] = form.arguments("(slice OFFSET WIDTH VALUE)")?;
                let offset = self.count(offset, locals, 0)?;
                let bits = self.count(bits, locals, 1)?;
                let whole = self.sized(inner, locals)?;
                if offset + bits > self.terms[whole].bits {
                    return Err(form
                        .error(format!("this slice goes beyond {} bits", self.terms[whole].bits)));
                }
                self.terms.add(Prim::Slice(offset), bits, &[whole])
            }
            "concat" => {
                let [high, low] = form.arguments("(concat HIGH LOW)")?;
                let parts = [self.sized(high, locals)?, self.sized(low, locals)?];
                let bits = self.terms[parts[0]].bits + self.terms[parts[1]].bits;
                let joined = self.terms.add(Prim::Concat, bits.min(MAX_BITS), &parts);
                self.typed(Named::Term(joined), bits, form)?
            }
            "opaque" => {
                let [name, bits, inner] = form.arguments("(opaque NAME WIDTH VALUE)")?;
                let bits = self.count(bits, locals, 1)?;
                let argument = self.sized(inner, locals)?;
                self.terms.add(Prim::Opaque(name.word("a name")?.into()), bits, &[argument])
            }
            "zext" => {
                let [bits, inner] = form.arguments("(zext WIDTH VALUE)")?;
                let bits = self.count(bits, locals, 1)?;
                let low = self.sized(inner, locals)?;
                match bits.checked_sub(self.terms[low].bits) {
                    None => return Err(inner.error(format!("this is wider than {bits} bits"))),
                    Some(0) => low,
                    Some(added) => {
                        let zeros = self.terms.constant(0, added);
                        self.terms.add(Prim::Concat, bits, &[zeros, low])
                    }
                }
            }
            _ => {
                let [bits] = form.arguments(&format!("({head} WIDTH)"))?;
                let input =
                    if head == "undefined" { TermInput::Undefined } else { TermInput::Unspecified };
                let bits = self.count(bits, locals, 1)?;
                self.terms.add(Prim::Input(input), bits, &[])
            }
        };
        Ok(Named::Term(term))
    }
}

fn no_width(form: &Sexp) -> Error {
    form.error("the width of this is not known").with_hint("give it one, as in `(bits 32 1)`")
}

/// Whether the subtarget has the LLVM feature that `name` names.
pub(crate) fn has_feature(subtarget: &Subtarget, name: &Sexp) -> Result<bool, Error> {
    let word = name.word("a feature")?;
    let known = &subtarget.tables().features;
    if !known.contains_key(word) {
        return Err(name
            .error(format!("unknown feature `{word}`"))
            .suggest(word, known.keys().copied()));
    }
    Ok(subtarget.features.contains(word))
}
