//! Rewrites generic instructions just before LLVM's SPIR-V pre-legalizer.
//!
//! Those have low-level types and operands that the other targets never look into. The shim spells
//! them as MIR does, and makes new ones from their spelling.

use std::ffi::c_void;

use eqmir::Outcome;
use eqmir::mir::{MachineFunction, Symbolic, SymbolicKind};
use eqmir::prelegalize::{mask_odd_widths, simplify};
use rustc_hash::FxHashMap;

use super::call::guarded;
use super::convert::{export, import};
use super::raw::{Host, RawFunction, RawOptions, Slice, Text, Verdict};
use super::stage::announce;

/// `shim/spirv.cpp` has the same structure.
#[repr(C)]
struct Generics<'a> {
    /// By virtual register; empty where it has none.
    types: Slice<'a, Text<'a>>,
    /// By the shim's number for the operand; empty where the spelling does not matter.
    symbols: Slice<'a, Text<'a>>,
    context: *mut c_void,
    add_register: extern "C" fn(*mut c_void, Text),
    /// Returns the shim's number for the new operand.
    add_symbol: extern "C" fn(*mut c_void, Text) -> u32,
    /// Is told why the odd widths cannot be masked, or nothing once they are.
    tell_masking: extern "C" fn(*mut c_void, Text),
}

#[unsafe(no_mangle)]
extern "C" fn eqmir_simplify_spirv(
    input: &RawFunction,
    options: &RawOptions,
    host: &Host,
    generics: &Generics,
) -> Verdict {
    guarded(&input.name.text(), options, host, |optimizer| {
        let (mut function, numbers) = generics.import(input);
        let report = simplify(optimizer, &mut function)?;
        announce(&report, options, host);
        if *report.outcome() == Outcome::Improved {
            generics.export(input, function, numbers, host);
        }
        Ok(Verdict::Done)
    })
}

#[unsafe(no_mangle)]
extern "C" fn eqmir_mask_spirv(
    input: &RawFunction,
    options: &RawOptions,
    host: &Host,
    generics: &Generics,
) -> Verdict {
    guarded(&input.name.text(), options, host, |_| {
        let (mut function, numbers) = generics.import(input);
        let masked = mask_odd_widths(&mut function);
        if let Ok(true) = masked {
            generics.export(input, function, numbers, host);
        }
        let refusal = masked.as_ref().err().map_or("", |error| error.diagnostics()[0].message());
        (generics.tell_masking)(generics.context, Text::of(refusal));
        Ok(Verdict::Done)
    })
}

/// The shim's number for each spelling.
type Numbers = FxHashMap<String, u32>;

impl Generics<'_> {
    fn import(&self, input: &RawFunction) -> (MachineFunction, Numbers) {
        let mut function = import(input);
        for (vreg, ty) in function.registers().zip(self.types.get()) {
            if !ty.get().is_empty() {
                function.set_register_type(vreg, &ty.text());
            }
        }
        let mut numbers = Numbers::default();
        function.respell_symbols(|symbol| {
            let number: u32 = symbol.text().strip_prefix('#')?.parse().ok()?;
            let text = self.symbols.get()[number as usize].text();
            if text.is_empty() {
                return None;
            }
            numbers.entry(text.to_string()).or_insert(number);
            Some(Symbolic::new(symbol.kind(), &text))
        });
        (function, numbers)
    }

    fn export(
        &self,
        input: &RawFunction,
        mut function: MachineFunction,
        mut numbers: Numbers,
        host: &Host,
    ) {
        for vreg in function.registers().skip(self.types.get().len()) {
            let ty = function.register_type(vreg).unwrap_or_default();
            (self.add_register)(self.context, Text::of(ty));
        }
        function.respell_symbols(|symbol| {
            let text = symbol.text();
            if text.starts_with('#') {
                return None;
            }
            let number = numbers
                .entry(text.into())
                .or_insert_with(|| (self.add_symbol)(self.context, Text::of(text)));
            Some(Symbolic::new(SymbolicKind::Other, &format!("#{number}")))
        });
        export(input, &function, host);
    }
}
