//! Control flow and mode changes for generated AMDGPU functions, in the shapes that LLVM gives them.

use crate::check::generate::{
    Compound, Dialect, Dice, FunctionDraft, OpenRegion, RegionKind, Writer, Written,
};

const CONTROL: &str = "implicit-def dead $exec, implicit-def dead $scc, implicit $exec";
const MAX_DEPTH: usize = 3;

pub(crate) static DIALECT: Dialect = Dialect {
    control: |draft, dice| draft.control(dice),
    close: |draft, dice| draft.close(dice),
    compound: Compound { opcode: "V_ADD_U64_PSEUDO", write: |writer, a, b| writer.wide_sum(a, b) },
};

impl Writer<'_> {
    fn wide_sum(&mut self, a: Written, b: Written) -> Option<Written> {
        let (pair, word) = (self.any_class(64, true)?, self.any_class(32, true)?);
        let (a, b) = (self.in_class(a, pair)?, self.in_class(b, pair)?);
        let mask = format!("sreg_{}_xexec", self.subtarget.lanes).replace("32_", "32_xm0_");
        let mask = self.subtarget.registers().class(&mask)?;
        let [low, carry, high, lost, sum] =
            [word, mask, word, mask, pair].map(|class| self.define(class));
        let name =
            |(_, definition): &(Written, String)| definition.split(':').next().map(String::from);
        let (carry_in, tail) = (name(&carry)?, "0, implicit $exec");
        self.line(format_args!(
            "{}, {} = V_ADD_CO_U32_e64 {a}.sub0, {b}.sub0, {tail}",
            low.1, carry.1
        ));
        self.line(format_args!(
            "{}, {} = V_ADDC_U32_e64 {a}.sub1, {b}.sub1, {carry_in}, {tail}",
            high.1, lost.1
        ));
        let (low, high) = (name(&low)?, name(&high)?);
        self.line(format_args!(
            "{} = REG_SEQUENCE {low}, %subreg.sub0, {high}, %subreg.sub1",
            sum.1
        ));
        self.results.push(sum.0);
        Some(sum.0)
    }
}

impl FunctionDraft<'_> {
    fn control(&mut self, dice: &mut Dice) -> Option<()> {
        match dice.below(8) {
            0 => {
                // The rounding modes, the denormal modes, or IEEE and clamping.
                let (offset, size) = *dice.pick(&[(0, 4), (4, 4), (4, 2), (8, 2)])?;
                let (field, value) = (1 | offset << 6 | (size - 1) << 11, dice.below(16));
                let operands = format!("{value}, {field}, implicit-def $mode, implicit $mode");
                self.writer.line(format_args!("S_SETREG_IMM32_B32_mode {operands}"));
                Some(())
            }
            1..4 if !self.regions.is_empty() => self.close(dice),
            _ if self.regions.len() == MAX_DEPTH => self.close(dice),
            1 | 4 | 5 => self.open_branch(dice),
            _ => self.open_loop(dice),
        }
    }

    fn word(&mut self, is_per_lane: bool, dice: &mut Dice) -> Option<String> {
        let value = self.value(32, !is_per_lane, dice)?;
        self.writer.in_class(value, self.writer.any_class(32, is_per_lane)?)
    }

    /// Writes `%N:CLASS = text`, and returns `%N`.
    fn assign(&mut self, bits: u16, is_per_lane: bool, text: &str) -> Option<String> {
        let (value, definition) = self.writer.define(self.writer.any_class(bits, is_per_lane)?);
        self.writer.line(format_args!("{definition} = {text}"));
        self.writer.results.push(value);
        Some(definition.split(':').next()?.into())
    }

    /// Like `assign`, for the masks that only control flow may read.
    fn mask(&mut self, text: &str) -> Option<String> {
        let name = self.assign(self.writer.subtarget.lanes, false, text);
        self.writer.results.pop();
        name
    }

    fn new_block(&mut self) -> usize {
        self.blocks += 1;
        self.blocks
    }

    /// Ends the present block with a jump to this one.
    fn go_to(&mut self, block: usize) {
        self.writer.line(format_args!("S_BRANCH %bb.{block}"));
        self.writer.body += &format!("  bb.{block}:\n");
        self.block = block;
    }

    fn open_branch(&mut self, dice: &mut Dice) -> Option<()> {
        let is_divergent = !dice.one_in(3);
        let (a, b) = (self.word(is_divergent, dice)?, self.word(is_divergent, dice)?);
        let (from, arm, exit) = (self.block, self.new_block(), self.new_block());
        let kind = if is_divergent {
            let lanes = self.writer.subtarget.lanes;
            let taken =
                self.assign(lanes, false, &format!("V_CMP_LT_I32_e64 {a}, {b}, implicit $exec"))?;
            RegionKind::Divergent(
                self.mask(&format!("SI_IF {taken}, %bb.{exit}, {CONTROL}"))?,
                dice.one_in(2),
            )
        } else {
            self.writer.line(format_args!("S_CMP_LT_I32 {a}, {b}, implicit-def $scc"));
            self.writer.line(format_args!("S_CBRANCH_SCC1 %bb.{exit}, implicit $scc"));
            RegionKind::Uniform
        };
        self.regions.push(OpenRegion { kind, from, exit, outer: self.writer.results.len() });
        self.go_to(arm);
        Some(())
    }

    /// Each lane makes from one to four trips.
    fn open_loop(&mut self, dice: &mut Dice) -> Option<()> {
        let (lanes, from) = (self.writer.subtarget.lanes, self.block);
        let (random, start) = (self.word(true, dice)?, self.word(true, dice)?);
        let trips = self.assign(32, true, &format!("V_AND_B32_e64 3, {random}, implicit $exec"))?;
        let (none, zero) =
            (self.mask(&format!("S_MOV_B{lanes} 0"))?, self.assign(32, false, "S_MOV_B32 0")?);
        let (header, exit) = (self.new_block(), self.new_block());
        let (latch, outer) = (self.new_block(), self.writer.results.len());
        self.go_to(header);
        let phi = |first: &str, name: &str| {
            format!("PHI {first}, %bb.{from}, %{name}{header}, %bb.{latch}")
        };
        let left = self.mask(&phi(&none, "left"))?;
        let count = self.assign(32, false, &phi(&zero, "count"))?;
        self.assign(32, true, &phi(&start, "carried"))?;
        let kind = RegionKind::Loop([header, latch], [left, count, trips]);
        self.regions.push(OpenRegion { kind, from, exit, outer });
        Some(())
    }

    fn close(&mut self, dice: &mut Dice) -> Option<()> {
        let OpenRegion { kind, from, exit, outer } = self.regions.pop()?;
        let lanes = self.writer.subtarget.lanes;
        if let RegionKind::Loop([header, latch], [left, count, trips]) = kind {
            self.go_to(latch);
            let carried = self.word(true, dice)?;
            // What each lane counted stays behind in it, while the wave's counter runs on.
            self.assign(32, true, &format!("COPY {count}"))?;
            self.writer.line(format_args!("%carried{header}:vgpr_32 = COPY {carried}"));
            self.writer.line(format_args!(
                "%count{header}:sreg_32 = S_ADD_I32 {count}, 1, implicit-def dead $scc"
            ));
            let done = self.mask(&format!("V_CMP_GE_U32_e64 {count}, {trips}, implicit $exec"))?;
            self.writer.line(format_args!(
                "%left{header}:sreg_{lanes} = SI_IF_BREAK {done}, {left}, implicit-def dead $scc"
            ));
            self.writer.line(format_args!("SI_LOOP %left{header}, %bb.{header}, {CONTROL}"));
            self.go_to(exit);
            self.writer.line(format_args!("SI_END_CF %left{header}, {CONTROL}"));
            return Some(());
        }
        let mut merged = Vec::new();
        for _ in 0..2 {
            let is_per_lane = !matches!(kind, RegionKind::Uniform) || dice.one_in(2);
            let class = self.writer.any_class(32, is_per_lane)?;
            let is_fit =
                |value: &&Written| matches!(value, Written::Register(_, own) if *own == class);
            let earlier: Vec<_> =
                self.writer.results[..outer].iter().filter(is_fit).copied().collect();
            let old = self.writer.in_class(*dice.pick(&earlier)?, class)?;
            let new = self.word(is_per_lane, dice)?;
            merged.push((is_per_lane, format!("PHI {old}, %bb.{from}, {new}, %bb.{}", self.block)));
        }
        // An arm that only its PHIs read may become straight code.
        if dice.one_in(2) {
            self.observe_recent(outer, dice)?;
        }
        self.gone.extend(self.writer.results.drain(outer..));
        self.go_to(exit);
        for (is_per_lane, phi) in merged {
            self.assign(32, is_per_lane, &phi)?;
        }
        match kind {
            RegionKind::Divergent(waiting, true) => {
                let (from, arm, exit) = (self.block, self.new_block(), self.new_block());
                let done = self.mask(&format!("SI_ELSE {waiting}, %bb.{exit}, {CONTROL}"))?;
                let (kind, outer) = (RegionKind::Divergent(done, false), self.writer.results.len());
                self.regions.push(OpenRegion { kind, from, exit, outer });
                self.go_to(arm);
            }
            RegionKind::Divergent(waiting, false) => {
                self.writer.line(format_args!("SI_END_CF {waiting}, {CONTROL}"))
            }
            _ => {}
        }
        Some(())
    }
}
