//! Rewrites generic instructions just before LLVM's SPIR-V pre-legalizer.
//!
//! Those have low-level types and operands that the other targets never look into. The shim spells
//! them as MIR does, and makes new ones from their spelling.

use std::ffi::c_void;

use eqmir::Outcome;
use eqmir::mir::{Symbolic, SymbolicKind};
use eqmir::prelegalize::{mask_odd_widths, simplify};
use rustc_hash::FxHashMap;

use crate::call::guarded;
use crate::convert::{export, import};
use crate::optimize::announce;
use crate::raw::{Host, Message, RawFunction, RawOptions, Slice, Text, Verdict};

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
}

#[unsafe(no_mangle)]
extern "C" fn eqmir_simplify_spirv(
    input: &RawFunction,
    options: &RawOptions,
    host: &Host,
    generics: &Generics,
) -> Verdict {
    let name = input.name.text();
    guarded(&name, options, host, |optimizer| {
        let mut function = import(input);
        for (vreg, ty) in function.registers().zip(generics.types.get()) {
            if !ty.get().is_empty() {
                function.set_register_type(vreg, &ty.text());
            }
        }
        let mut numbers: FxHashMap<String, u32> = FxHashMap::default();
        function.respell_symbols(|symbol| {
            let number: u32 = symbol.text().strip_prefix('#')?.parse().ok()?;
            let text = Some(generics.symbols.get()[number as usize].text())
                .filter(|text| !text.is_empty())?;
            numbers.entry(text.to_string()).or_insert(number);
            Some(Symbolic::new(symbol.kind(), &text))
        });

        let report = simplify(optimizer, &mut function)?;
        announce(&report, options, host);
        let is_masked = mask_odd_widths(&mut function).unwrap_or_else(|error| {
            let why = error.diagnostics()[0].message();
            host.say(Message::Warning, format!("{why}, so LLVM's code for it may be wrong"));
            false
        });
        if is_masked || *report.outcome() == Outcome::Improved {
            for vreg in function.registers().skip(generics.types.get().len()) {
                let ty = function.register_type(vreg).unwrap_or_default();
                (generics.add_register)(generics.context, Text::new(ty.as_bytes()));
            }
            function.respell_symbols(|symbol| {
                let text = Some(symbol.text()).filter(|text| !text.starts_with('#'))?;
                let add = || (generics.add_symbol)(generics.context, Text::new(text.as_bytes()));
                let number = *numbers.entry(text.into()).or_insert_with(add);
                Some(Symbolic::new(SymbolicKind::Other, &format!("#{number}")))
            });
            export(input, &function, host);
        }
        Ok(())
    })
}
