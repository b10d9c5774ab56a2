//! Parses the pseudocode of AMD's manuals.

use std::sync::LazyLock;

use regex::Regex;

use crate::number::{Kind, Number, Type};

/// A variable, by its place in [`Program::names`].
pub type Variable = usize;

#[derive(Debug)]
pub enum Expr {
    Literal(Number),
    Variable(Variable),
    /// `x.u32`: the low bits, read as a type.
    View(Box<Expr>, Type),
    /// `32'U(x)`: the value, converted.
    Cast(Type, Box<Expr>),
    /// A bit of a number, or an element of an array.
    Index(Box<Expr>, Box<Expr>),
    /// `x[high : low]`
    Slice(Box<Expr>, Box<Expr>, Box<Expr>),
    /// `x[low +: bits]`
    Field(Box<Expr>, Box<Expr>, Box<Expr>),
    /// `{ high, low }`
    Join(Vec<Expr>),
    Call(String, Vec<Expr>),
    Unary(char, Box<Expr>),
    Binary(&'static str, Box<Expr>, Box<Expr>),
    Choice(Box<[Expr; 3]>),
}

#[derive(Debug)]
pub enum Statement {
    Assign(Expr, Expr),
    /// `x += y` and the like.
    Update(&'static str, Expr, Expr),
    DeclareArray(Variable),
    If(Vec<(Expr, Vec<Statement>)>, Vec<Statement>),
    For(Variable, Expr, Expr, Vec<Statement>),
    Break,
    Return(Expr),
}

#[derive(Debug, Default)]
pub struct Program {
    pub text: String,
    pub names: Vec<String>,
    pub lambdas: Vec<(String, Vec<Variable>, Vec<Statement>)>,
    pub body: Vec<Statement>,
}

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 11] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!=", "<>"],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
    &["**"],
];

static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new("//.*").unwrap());
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\d+'|\d+\.\d+F?|\w+|\*\*|<<|>>|<>|&&|\|\||[-+<>=!]=|\+:|\S").unwrap()
});

pub fn parse(text: &str) -> Result<Program, String> {
    let text = COMMENT.replace_all(text, "");
    let mut tokens: Vec<&str> = TOKEN.find_iter(&text).map(|token| token.as_str()).collect();
    tokens.reverse();
    let mut parser = Parser { tokens, program: Program::default() };
    let body = parser.block()?;
    parser.expect("")?;
    Ok(Program { body, text: text.to_string(), ..parser.program })
}

struct Parser<'a> {
    /// Last first.
    tokens: Vec<&'a str>,
    program: Program,
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &'a str {
        self.tokens.iter().rev().nth(ahead).copied().unwrap_or_default()
    }

    fn next(&mut self) -> &'a str {
        self.tokens.pop().unwrap_or_default()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek(0) == token && self.next() == token
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        let found = self.next();
        if found == token { Ok(()) } else { Err(format!("expected `{token}`, not `{found}`")) }
    }

    fn variable(&mut self, name: &str) -> Variable {
        let names = &mut self.program.names;
        names.iter().position(|each| each == name).unwrap_or_else(|| {
            names.push(name.into());
            names.len() - 1
        })
    }

    fn block(&mut self) -> Result<Vec<Statement>, String> {
        let mut block = Vec::new();
        while !["", ")", "elsif", "else", "endif", "endfor"].contains(&self.peek(0)) {
            if !self.eat(";") {
                block.extend(self.statement()?);
            }
        }
        Ok(block)
    }

    fn statement(&mut self) -> Result<Option<Statement>, String> {
        Ok(Some(if self.eat("declare") {
            let name = self.next();
            self.expect(":")?;
            let _type = [self.next(), self.next()];
            if !self.eat("[") {
                return Ok(None);
            }
            self.list("]")?;
            Statement::DeclareArray(self.variable(name))
        } else if self.eat("if") {
            let mut arms = Vec::new();
            while arms.is_empty() || self.eat("elsif") {
                let condition = self.expr()?;
                self.expect("then")?;
                arms.push((condition, self.block()?));
            }
            let otherwise = if self.eat("else") { self.block()? } else { Vec::new() };
            self.expect("endif")?;
            Statement::If(arms, otherwise)
        } else if self.eat("for") {
            let counter = self.next();
            self.expect("in")?;
            let first = self.expr()?;
            self.expect(":")?;
            let last = self.expr()?;
            self.expect("do")?;
            let body = self.block()?;
            self.expect("endfor")?;
            Statement::For(self.variable(counter), first, last, body)
        } else if self.eat("break") {
            Statement::Break
        } else if self.eat("return") {
            Statement::Return(self.expr()?)
        } else if self.peek(2) == "lambda" {
            self.lambda()?;
            return Ok(None);
        } else {
            let place = self.postfix()?;
            match self.next() {
                "=" => Statement::Assign(place, self.expr()?),
                "+=" => Statement::Update("+", place, self.expr()?),
                "-=" => Statement::Update("-", place, self.expr()?),
                other => return Err(format!("expected an assignment, not `{other}`")),
            }
        }))
    }

    fn lambda(&mut self) -> Result<(), String> {
        let [name, ..] = [(); 4].map(|()| self.next());
        let parameters = self.list(")")?.into_iter().map(|parameter| match parameter {
            Expr::Variable(variable) => Ok(variable),
            other => Err(format!("{other:?} is no parameter")),
        });
        let parameters = parameters.collect::<Result<_, _>>()?;
        self.expect("(")?;
        let body = match self.peek(0) {
            "declare" | "if" => self.block()?,
            _ => vec![Statement::Return(self.expr()?)],
        };
        self.program.lambdas.push((name.into(), parameters, body));
        self.expect(")")
    }

    fn list(&mut self, end: &str) -> Result<Vec<Expr>, String> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(self.expr()?);
            self.eat(",");
        }
        Ok(items)
    }

    fn expr(&mut self) -> Result<Expr, String> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.expr()?;
        self.expect(":")?;
        Ok(Expr::Choice(Box::new([condition, then, self.expr()?])))
    }

    fn binary(&mut self, level: usize) -> Result<Expr, String> {
        let Some(operators) = OPERATORS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            left = Expr::Binary(operator, left.into(), self.binary(level + 1)?.into());
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr, String> {
        match ['-', '+', '~', '!'].into_iter().find(|sign| self.eat(&sign.to_string())) {
            Some(sign) => Ok(Expr::Unary(sign, self.unary()?.into())),
            None => self.postfix(),
        }
    }

    fn postfix(&mut self) -> Result<Expr, String> {
        let mut whole = self.primary()?;
        loop {
            whole = if self.eat(".") {
                match (Type::named(self.peek(0)), self.next(), whole) {
                    // An index counts in the bits of the whole, whatever the view before it.
                    (Some(_), _, whole) if self.peek(0) == "[" => whole,
                    (Some(view), _, whole) => Expr::View(whole.into(), view),
                    (None, field, Expr::Variable(record)) => {
                        let name = format!("{}.{field}", self.program.names[record]);
                        Expr::Variable(self.variable(&name))
                    }
                    (None, field, _) => return Err(format!("unknown field `{field}`")),
                }
            } else if self.eat("[") {
                let first = self.expr()?.into();
                let part = match self.eat(":") {
                    true => Expr::Slice(whole.into(), first, self.expr()?.into()),
                    false if self.eat("+:") => {
                        Expr::Field(whole.into(), first, self.expr()?.into())
                    }
                    false => Expr::Index(whole.into(), first),
                };
                self.expect("]")?;
                part
            } else {
                return Ok(whole);
            }
        }
    }

    fn primary(&mut self) -> Result<Expr, String> {
        let token = self.next();
        if let Some(bits) = token.strip_suffix('\'').and_then(|bits| bits.parse().ok()) {
            let next = self.next();
            let kind = match next {
                "U" => Kind::Unsigned,
                "I" => Kind::Signed,
                "B" => Kind::Bits,
                "F" => Kind::Float,
                _ => return Ok(Expr::Literal(Number::literal(next, Some(bits))?)),
            };
            return Ok(Expr::Cast(Type { kind, bits }, self.primary()?.into()));
        }
        match token.chars().next() {
            Some('(') => {
                let inner = self.expr()?;
                self.expect(")").map(|()| inner)
            }
            Some('{') => Ok(Expr::Join(self.list("}")?)),
            Some('0'..='9') => Ok(Expr::Literal(Number::literal(token, None)?)),
            Some('a'..='z' | 'A'..='Z') if self.eat("(") => {
                Ok(Expr::Call(token.into(), self.list(")")?))
            }
            Some('a'..='z' | 'A'..='Z') => Ok(Expr::Variable(self.variable(token))),
            _ => Err(format!("expected an expression, not `{token}`")),
        }
    }
}
