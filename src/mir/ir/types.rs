//! LLVM IR types, as text gives them.

/// How deeply a type may nest, through named structures too.
pub(crate) const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum IrType<'a> {
    Void,
    Integer(u32),
    Float(u32),
    BrainFloat,
    /// The address space, and the pointee if the type has one.
    Pointer(u32, Option<Box<Self>>),
    Vector(u32, Box<Self>),
    Array(u64, Box<Self>),
    Struct {
        fields: Vec<Self>,
        is_packed: bool,
    },
    /// `%name`, without the `%`.
    Named(&'a str),
    /// `target("name", types..., integers...)`
    Target(&'a str, Vec<Self>, Vec<u32>),
}

impl<'a> IrType<'a> {
    /// Reads a type from the start of `text`, and returns what follows it.
    pub fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let mut cursor = TypeReader(text);
        Some((cursor.ty(0)?, cursor.0))
    }
}

/// Splits off the name at the start of `text`, which may be quoted. The quotes are dropped.
pub(crate) fn split_name(text: &str) -> Option<(&str, &str)> {
    if let Some(quoted) = text.strip_prefix('"') {
        return quoted.split_once('"');
    }
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"-$._".contains(c));
    Some(text.split_at(end.unwrap_or(text.len()))).filter(|(name, _)| !name.is_empty())
}

struct TypeReader<'a>(&'a str);

impl<'a> TypeReader<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    fn word(&mut self) -> Option<&'a str> {
        let (word, rest) = split_name(self.0.trim_start())?;
        self.0 = rest;
        Some(word)
    }

    /// `N x TYPE` and the closing bracket.
    fn repeated(&mut self, depth: usize, close: &str) -> Option<(u64, Box<IrType<'a>>)> {
        let count = self.word()?.parse().ok()?;
        self.expect("x")?;
        let element = self.ty(depth + 1)?;
        self.expect(close).map(|()| (count, element.into()))
    }

    fn fields(&mut self, depth: usize, is_packed: bool) -> Option<IrType<'a>> {
        let mut fields = Vec::new();
        while !self.eat(if is_packed { "}>" } else { "}" }) {
            if !fields.is_empty() {
                self.expect(",")?;
            }
            fields.push(self.ty(depth + 1)?);
        }
        Some(IrType::Struct { fields, is_packed })
    }

    /// The types and integers that end a `target(` or a `typedptr(`.
    fn parameters(&mut self, depth: usize) -> Option<(Vec<IrType<'a>>, Vec<u32>)> {
        let (mut types, mut integers) = (Vec::new(), Vec::new());
        while !self.eat(")") {
            self.eat(",");
            if self.0.trim_start().starts_with(|c: char| c.is_ascii_digit()) {
                integers.push(self.word()?.parse().ok()?);
            } else {
                types.push(self.ty(depth + 1)?);
            }
        }
        Some((types, integers))
    }

    fn typed_pointer(&mut self, depth: usize) -> Option<IrType<'a>> {
        let (mut types, integers) = self.parameters(depth)?;
        Some(IrType::Pointer(*integers.first()?, Some(types.pop()?.into())))
    }

    fn ty(&mut self, depth: usize) -> Option<IrType<'a>> {
        if depth == MAX_DEPTH {
            return None;
        } else if self.eat("<{") {
            return self.fields(depth, true);
        } else if self.eat("{") {
            return self.fields(depth, false);
        } else if self.eat("<") {
            let (lanes, element) = self.repeated(depth, ">")?;
            return Some(IrType::Vector(lanes.try_into().ok()?, element));
        } else if self.eat("[") {
            return self.repeated(depth, "]").map(|(count, element)| IrType::Array(count, element));
        } else if self.eat("%") {
            return self.word().map(IrType::Named);
        }
        Some(match self.word()? {
            "void" => IrType::Void,
            "half" => IrType::Float(16),
            "float" => IrType::Float(32),
            "double" => IrType::Float(64),
            "bfloat" => IrType::BrainFloat,
            "ptr" if self.eat("addrspace(") => {
                let space = self.word()?.parse().ok()?;
                self.expect(")").map(|()| IrType::Pointer(space, None))?
            }
            "ptr" => IrType::Pointer(0, None),
            "typedptr" if self.eat("(") => self.typed_pointer(depth)?,
            "target" if self.eat("(") => match self.word()? {
                name if name.ends_with(".$TypedPointerType") => self.typed_pointer(depth)?,
                name => {
                    self.parameters(depth).map(|(types, ints)| IrType::Target(name, types, ints))?
                }
            },
            word => IrType::Integer(word.strip_prefix('i')?.parse().ok().filter(|&bits| bits > 0)?),
        })
    }
}
