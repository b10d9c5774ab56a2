//! Runs one instruction's pseudocode in one lane.

use std::collections::BTreeMap;

use crate::arithmetic::Unit;
use crate::manual::Manual;
use crate::number::{Kind, Number, Type, mask};
use crate::syntax::{Expr, Program, Statement};

/// What `ROUND_MODE` holds while the mode register decides.
const BY_MODE: u128 = 4;

/// The byte that memory holds before any store. Only the low word of an address counts.
pub fn memory(address: u128, bits: u32) -> u128 {
    let byte = |index: u32| (address as u32).wrapping_add(index).wrapping_mul(0x9e37_79b1) >> 24;
    (0..bits / 8).map(|index| u128::from(byte(index)) << (8 * index)).sum()
}

/// What a register holds in a lane: something else in each.
pub fn in_lane(value: u128, lane: u128) -> u128 {
    value ^ lane
}

#[derive(Clone, Default)]
struct Slot {
    value: Option<Number>,
    elements: Option<BTreeMap<i128, Number>>,
    /// The bits that the pseudocode has assigned.
    written: u128,
    /// Whether it is an operand, whose denormals the mode may flush.
    is_source: bool,
}

enum Flow {
    Next,
    Break,
    Return(Number),
}

pub struct Machine<'a> {
    manual: &'a Manual,
    program: &'a Program,
    slots: Vec<Slot>,
    pub unit: Unit,
    /// Whether an integer that does not fit saturates, as under clamp.
    pub saturates: bool,
    /// What the functions that compute an address give. The pseudocode leaves them to the prose.
    pub address: u128,
    pub stores: BTreeMap<u32, u8>,
}

impl<'a> Machine<'a> {
    pub fn new(manual: &'a Manual, program: &'a Program, unit: Unit) -> Self {
        let (slots, stores) = (vec![Slot::default(); program.names.len()], BTreeMap::new());
        let mut machine =
            Self { manual, program, slots, unit, saturates: false, address: 0, stores };
        machine.set("INF", Type::float(64).nearest(f64::INFINITY));
        machine.set("WAVE_MODE.IEEE", (machine.unit.mode >> 9 & 1 == 1).into());
        machine.set("ROUND_MODE", Number::raw(BY_MODE, 3));
        machine.set("ROUND_NEAREST_EVEN", Number::raw(0, 3));
        machine.set("ROUND_TOWARD_ZERO", Number::raw(3, 3));
        machine
    }

    fn slot(&mut self, name: &str) -> Option<&mut Slot> {
        Some(&mut self.slots[self.program.names.iter().position(|each| each == name)?])
    }

    pub fn set(&mut self, name: &str, value: Number) {
        if let Some(slot) = self.slot(name) {
            slot.value = Some(value);
        }
    }

    pub fn set_element(&mut self, name: &str, index: i128, value: Number) {
        if let Some(slot) = self.slot(name) {
            slot.elements.get_or_insert_default().insert(index, value);
        }
    }

    pub fn mark_source(&mut self, name: &str) {
        if let Some(slot) = self.slot(name) {
            slot.is_source = true;
        }
    }

    /// A variable that the pseudocode has assigned to, with the bits that it assigned.
    pub fn assigned(&mut self, name: &str) -> Option<(u128, u128)> {
        let slot = self.slot(name).filter(|slot| slot.written != 0)?;
        Some((slot.value?.value as u128, slot.written))
    }

    pub fn element(&mut self, name: &str, index: i128) -> Option<Number> {
        self.slot(name)?.elements.as_ref()?.get(&index).copied()
    }

    pub fn run(&mut self) -> Result<(), String> {
        self.block(&self.program.body).map(drop)
    }

    fn block(&mut self, block: &[Statement]) -> Result<Flow, String> {
        for statement in block {
            match self.statement(statement)? {
                Flow::Next => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&mut self, statement: &Statement) -> Result<Flow, String> {
        match statement {
            Statement::Assign(place, value) => {
                let value = self.eval(value)?;
                self.assign(place, value)?;
            }
            Statement::Update(operator, place, value) => {
                let (old, value) = (self.eval(place)?, self.eval(value)?);
                let value = self.unit.binary(operator, old, value)?;
                self.assign(place, value)?;
            }
            Statement::DeclareArray(array) => {
                self.slots[*array].elements.get_or_insert_default();
            }
            Statement::If(arms, otherwise) => {
                for (condition, arm) in arms {
                    if self.eval(condition)?.value != 0 {
                        return self.block(arm);
                    }
                }
                return self.block(otherwise);
            }
            Statement::For(counter, first, last, body) => {
                for count in self.eval(first)?.value..=self.eval(last)?.value {
                    self.slots[*counter].value = Some(Number::integer(count));
                    match self.block(body)? {
                        Flow::Next => {}
                        Flow::Break => break,
                        flow => return Ok(flow),
                    }
                }
            }
            Statement::Break => return Ok(Flow::Break),
            Statement::Return(value) => return Ok(Flow::Return(self.eval(value)?)),
        }
        Ok(Flow::Next)
    }

    fn is_named(&self, expr: &Expr, name: &str) -> bool {
        matches!(*expr, Expr::Variable(variable) if self.program.names[variable] == name)
    }

    fn view(&self, ty: Type, x: Number) -> Number {
        let is_number = |ty: Type| matches!(ty.kind, Kind::Signed | Kind::Unsigned);
        let saturates = self.saturates && is_number(ty) && is_number(x.ty);
        if saturates { ty.saturate(x.value) } else { ty.of(x.value as u128) }
    }

    fn assign(&mut self, place: &Expr, value: Number) -> Result<(), String> {
        match *place {
            Expr::Variable(variable) => {
                let slot = &mut self.slots[variable];
                (slot.value, slot.written) = (Some(value), u128::MAX);
                if self.is_named(place, "ROUND_MODE") {
                    self.unit.rounding = (value.bits() != BY_MODE).then_some(value.value as usize);
                }
                Ok(())
            }
            Expr::Join(ref parts) => {
                let mut rest = value.value as u128;
                for part in parts.iter().rev() {
                    let Expr::View(_, ty) = part else { return Err("a part has no width".into()) };
                    self.write(part, 0, ty.bits, rest)?;
                    rest >>= ty.bits;
                }
                Ok(())
            }
            Expr::Index(ref array, ref index) if let Some(array) = self.array(array) => {
                let index = self.eval(index)?.value;
                self.slots[array].elements.get_or_insert_default().insert(index, value);
                Ok(())
            }
            Expr::View(_, ty) if ty.is_float() && value.ty.is_float() && ty != value.ty => {
                let value = self.unit.cast(ty, value);
                self.write(place, 0, ty.bits, value.bits())
            }
            Expr::View(_, ty) => self.write(place, 0, ty.bits, self.view(ty, value).bits()),
            _ => self.write(place, 0, 128, value.value as u128),
        }
    }

    fn array(&self, expr: &Expr) -> Option<usize> {
        match *expr {
            Expr::Variable(variable) if self.slots[variable].elements.is_some() => Some(variable),
            _ => None,
        }
    }

    /// Writes `bits` bits of a place, from `offset` on.
    fn write(&mut self, place: &Expr, offset: u32, bits: u32, value: u128) -> Result<(), String> {
        match place {
            &Expr::Variable(variable) => {
                let (slot, field) = (&mut self.slots[variable], mask(bits) << offset);
                let old = slot.value.unwrap_or(Number::raw(0, 1));
                let new = old.value as u128 & !field | value << offset & field;
                slot.value = Some(Number::raw(new, old.ty.bits.max(offset + bits)));
                (slot.written, slot.is_source) = (slot.written | field, false);
                Ok(())
            }
            Expr::View(whole, ty) => self.write(whole, offset, bits.min(ty.bits), value),
            Expr::Slice(whole, high, low) => {
                let (high, low) = (self.position(high)?, self.position(low)?);
                self.write(whole, offset + low, bits.min(high - low + 1), value)
            }
            Expr::Index(whole, address) if self.is_named(whole, "MEM") => {
                let address = self.eval(address)?.value as u32;
                let bytes = (0..bits / 8).zip(value.to_le_bytes());
                self.stores.extend(bytes.map(|(index, byte)| (address.wrapping_add(index), byte)));
                Ok(())
            }
            Expr::Index(whole, index) => {
                let index = self.position(index)?;
                self.write(whole, offset + index, 1, value)
            }
            _ => Err("this cannot be assigned to".into()),
        }
    }

    fn position(&mut self, expr: &Expr) -> Result<u32, String> {
        let position = self.eval(expr)?.value;
        if (0..128).contains(&position) {
            Ok(position as u32)
        } else {
            Err(format!("bit {position}"))
        }
    }

    fn is_source(&self, expr: &Expr) -> bool {
        match expr {
            &Expr::Variable(variable) => self.slots[variable].is_source,
            Expr::Slice(whole, ..) | Expr::Index(whole, _) => self.is_source(whole),
            _ => false,
        }
    }

    fn eval(&mut self, expr: &Expr) -> Result<Number, String> {
        Ok(match expr {
            &Expr::Literal(number) => number,
            &Expr::Variable(variable) => self.slots[variable]
                .value
                .ok_or_else(|| format!("`{}` has no value", self.program.names[variable]))?,
            &Expr::View(ref whole, ty) => match self.eval(whole)? {
                x if x.ty.is_float() && ty.is_float() && x.ty != ty => self.unit.cast(ty, x),
                x if ty.kind == Kind::Float && self.is_source(whole) => {
                    self.unit.source(ty.of(x.bits()))
                }
                x => self.view(ty, x),
            },
            Expr::Cast(ty, inner) => {
                let x = self.eval(inner)?;
                self.unit.cast(*ty, x)
            }
            Expr::Index(whole, index) => self.index(whole, index)?,
            Expr::Slice(whole, first, last) => {
                let x = self.eval(whole)?.value as u128;
                match (self.position(first)?, self.position(last)?) {
                    (high, low) if high >= low => Number::raw(x >> low, high - low + 1),
                    (low, high) => Number::raw(x.reverse_bits() >> (127 - high), high - low + 1),
                }
            }
            Expr::Field(whole, low, bits) => {
                let x = self.eval(whole)?.value as u128;
                Number::raw(x >> self.position(low)?, self.position(bits)?)
            }
            Expr::Join(parts) => parts.iter().try_fold(Number::raw(0, 1), |high, part| {
                let low = self.eval(part)?;
                let bits = high.ty.bits + low.ty.bits - u32::from(std::ptr::eq(part, &parts[0]));
                Ok::<_, String>(Number::raw(high.bits() << low.ty.bits | low.bits(), bits))
            })?,
            Expr::Call(name, arguments) => self.call(name, arguments)?,
            Expr::Unary(operator, inner) => match (operator, self.eval(inner)?) {
                ('!', x) => (x.value == 0).into(),
                ('~', x) => x.ty.of(!x.bits()),
                ('-', x) if x.ty.is_float() => x.with_sign(!x.sign()),
                ('-', x) => Number { value: -x.value, ..x },
                (_, x) => x,
            },
            Expr::Binary(operator, left, right) => {
                let (x, y) = (self.eval(left)?, self.eval(right)?);
                let result = self.unit.binary(operator, x, y)?;
                // `x == -0.0` and `x == +0.0` are how the CDNA manual asks for the sign of a zero.
                let asks_sign =
                    *operator == "==" && y.ty.is_float() && matches!(**right, Expr::Unary(..));
                if asks_sign && x.sign() != y.sign() { false.into() } else { result }
            }
            Expr::Choice(parts) => {
                let taken = if self.eval(&parts[0])?.value != 0 { 1 } else { 2 };
                self.eval(&parts[taken])?
            }
        })
    }

    fn index(&mut self, whole: &Expr, index: &Expr) -> Result<Number, String> {
        Ok(match whole {
            _ if self.is_named(whole, "MEM") => {
                Number::raw(memory(self.eval(index)?.value as u128, 64), 64)
            }
            Expr::Index(file, lane) if self.is_named(file, "VGPR") => {
                Number::raw(in_lane(self.eval(index)?.bits(), self.eval(lane)?.bits()), 32)
            }
            _ if let Some(array) = self.array(whole) => {
                let index = self.eval(index)?.value;
                let element = self.slots[array].elements.as_ref().and_then(|all| all.get(&index));
                *element.ok_or_else(|| format!("no `{}[{index}]`", self.program.names[array]))?
            }
            _ => Number::raw(self.eval(whole)?.value as u128 >> self.position(index)?, 1),
        })
    }

    fn call(&mut self, name: &str, arguments: &[Expr]) -> Result<Number, String> {
        match name {
            _ if name.starts_with("Calc") => return Ok(Number::raw(self.address, 64)),
            "HwRegWriteMask" | "writeableBitMask" => return Ok(Number::integer(-1)),
            _ => {}
        }
        let arguments: Vec<Number> =
            arguments.iter().map(|argument| self.eval(argument)).collect::<Result<_, _>>()?;
        if let Some((_, parameters, body)) = self.program.lambdas.iter().find(|each| each.0 == name)
        {
            for (&parameter, &argument) in parameters.iter().zip(&arguments) {
                self.slots[parameter].value = Some(argument);
            }
            let Flow::Return(result) = self.block(body)? else {
                return Err(format!("`{name}` returns nothing"));
            };
            return Ok(result);
        }
        if let Some(result) = self.unit.call(name, &arguments) {
            return Ok(result);
        }
        // One instruction's pseudocode calls another's by its name in lower case.
        let program =
            self.manual.called(name).ok_or_else(|| format!("unknown function `{name}`"))??;
        let mut callee = Machine::new(self.manual, program, self.unit.clone());
        for (name, &argument) in ["S0", "S1", "S2"].into_iter().zip(&arguments) {
            callee.set(name, argument);
        }
        callee.run()?;
        let (result, written) = callee.assigned("D0").ok_or("no result")?;
        let ty =
            name.rsplit('_').find_map(Type::named).filter(|ty| ty.bits == written.count_ones());
        Ok(ty.map_or(Number::integer(result as i32 as i128), |ty| ty.of(result)))
    }
}
