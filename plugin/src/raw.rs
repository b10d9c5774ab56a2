//! What crosses between C++ and Rust. `build.rs` makes the shim's `interface.h` from this file.
//!
//! A function is flat arrays. Each block owns the next so many edges, live-ins and instructions, and
//! each instruction the next so many operands and accesses. Names are indices into `words`.

use std::borrow::Cow;
use std::ffi::{c_char, c_void};
use std::marker::PhantomData;

pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slice<'a, T> {
    data: *const T,
    size: usize,
    owner: PhantomData<&'a [T]>,
}

pub type Text<'a> = Slice<'a, c_char>;

impl<'a, T> Slice<'a, T> {
    pub fn new(items: &'a [T]) -> Self {
        Self { data: items.as_ptr(), size: items.len(), owner: PhantomData }
    }

    pub fn get(&self) -> &'a [T] {
        // SAFETY: a slice comes from `new`, or from the shim, which keeps its arrays for the whole
        // call. An empty C++ vector may have a null pointer.
        if self.size == 0 {
            &[]
        } else {
            unsafe { std::slice::from_raw_parts(self.data, self.size) }
        }
    }
}

impl<'a> Text<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { data: text.as_ptr().cast(), size: text.len(), owner: PhantomData }
    }

    pub fn bytes(&self) -> &'a [u8] {
        Slice { data: self.data.cast::<u8>(), size: self.size, owner: PhantomData }.get()
    }

    pub fn text(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes())
    }
}

/// The library's `Stage`.
#[derive(Clone, Copy)]
#[repr(u32)]
#[expect(dead_code, reason = "only the shim makes these")]
pub enum RawStage {
    Selected,
    Ssa,
    Hoisted,
    Loops,
    Pruned,
    Scheduled,
    Assigned,
    Allocated,
    Fenced,
    Final,
}

/// What an operand's `value` is: a register's index or word, the number itself, a block's id, a
/// word, or for the last four the shim's own number for the operand.
#[derive(Clone, Copy)]
#[repr(u16)]
#[expect(dead_code, reason = "only the shim makes some of these")]
pub enum Kind {
    Virtual,
    Physical,
    Imm,
    Block,
    SubRegIndex,
    FrameIndex,
    Address,
    RegisterMask,
    Other,
}

/// How an instruction relates to the original that its `origin` numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Link {
    /// It has none.
    New,
    /// It takes only the debug location.
    Beside,
    Changed,
    Same,
    /// The same, and it must stay so.
    Fixed,
}

#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Message {
    Error,
    Warning,
    Remark,
    /// Text for standard error, as it is.
    Stats,
    /// Why the function is left to LLVM.
    Idle,
}

#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Verdict {
    Done,
    /// The function is as it was, and LLVM's own pass must run.
    Declined,
}

/// What the first stage wants of the later ones.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// A bit for each `RawStage` at which the function is worth handing over.
    pub stages: u32,
    /// With no more VGPRs than this, it loses no wave.
    pub free_registers: u32,
}

#[derive(Clone, Copy)]
#[repr(u32)]
#[expect(dead_code, reason = "only the shim makes most of these")]
pub enum ObjectKind {
    Unknown,
    Private,
    Global,
    Argument,
    ConstantPool,
}

/// The library's `Access`.
#[repr(C)]
pub struct RawAccess {
    pub flags: u16,
    pub alignment_log2: u8,
    pub names_pointer: bool,
    pub address_space: u32,
    pub bytes: u32,
    pub within: ObjectKind,
    pub object: u32,
    pub own_class: u64,
    pub apart_classes: u64,
    pub promise: RawPromise,
}

/// The library's `Promise`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct RawPromise {
    pub bits: u16,
    pub excluded_classes: u16,
    pub alignment_log2: u8,
    pub has_range: bool,
    pub low: i64,
    pub high: i64,
}

/// A small constant, by the number of its symbol.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawTable {
    pub symbol: u32,
    pub contents: [u8; 16],
}

/// The library's `Assignment`, which owns the next so many segments and partners.
#[repr(C)]
pub struct RawAssignment {
    pub vreg: u32,
    pub first: u32,
    pub segments: u32,
    pub partners: u32,
}

/// The library's `LiveSegment`.
#[repr(C)]
pub struct RawSegment {
    pub word: u16,
    pub halves: u16,
    pub start: u32,
    pub end: u32,
}

#[repr(C)]
pub struct RawOperand {
    pub what: Kind,
    pub flags: u16,
    pub subreg: u32,
    pub value: i64,
}

#[repr(C)]
pub struct RawInstr {
    pub opcode: u32,
    pub flags: u32,
    pub operands: u32,
    /// In a result, 0 leaves them as the original has them.
    pub accesses: u32,
    pub origin: u32,
    pub relation: Link,
}

#[repr(C)]
pub struct RawEdge {
    pub to: u32,
    pub probability: u32,
}

#[repr(C)]
pub struct RawBlock {
    pub id: u32,
    pub instrs: u32,
    pub edges: u32,
    pub live_ins: u32,
    /// Whether a loop with this block is not to be pipelined.
    pub is_excluded: bool,
}

#[repr(C)]
pub struct RawFunction<'a> {
    pub name: Text<'a>,
    /// Keys and values by turns.
    pub attributes: Slice<'a, Text<'a>>,
    /// Those of all functions so far on this thread. A result lists only the ones that it adds.
    pub words: Slice<'a, Text<'a>>,
    /// By virtual register. In a result, `NONE` leaves the class as it is.
    pub classes: Slice<'a, u32>,
    pub live_ins: Slice<'a, u32>,
    pub blocks: Slice<'a, RawBlock>,
    pub edges: Slice<'a, RawEdge>,
    pub instrs: Slice<'a, RawInstr>,
    pub operands: Slice<'a, RawOperand>,
    pub accesses: Slice<'a, RawAccess>,
    /// By the number of a symbol: its text if it is inline assembly, and otherwise nothing.
    pub assembly: Slice<'a, Text<'a>>,
    pub assignments: Slice<'a, RawAssignment>,
    pub segments: Slice<'a, RawSegment>,
    pub partners: Slice<'a, u32>,
    /// Each has its parameter's width, even if it promises nothing.
    pub arguments: Slice<'a, RawPromise>,
    pub tables: Slice<'a, RawTable>,
}

#[repr(C)]
pub struct RawOptions<'a> {
    pub rules: Slice<'a, Text<'a>>,
    pub disabled: Slice<'a, Text<'a>>,
    /// For this function, and empty for the default.
    pub strategy: Text<'a>,
    /// Each of these three is empty if it is not given.
    pub watched: Text<'a>,
    pub failing: Text<'a>,
    pub expander: Text<'a>,
    pub max_growth: u32,
    /// The major version of the LLVM that calls.
    pub llvm: u32,
    pub without_default_rules: bool,
    pub stats: bool,
    pub explain: bool,
    pub check: bool,
    /// Whether anyone listens to remarks.
    pub remarks: bool,
}

/// The shim's side of one call.
#[repr(C)]
pub struct Host {
    pub context: *mut c_void,
    pub apply: extern "C" fn(*mut c_void, &RawFunction),
    pub say: extern "C" fn(*mut c_void, Message, Text, u32),
    pub foresee: extern "C" fn(*mut c_void, Plan),
}

impl Host {
    pub fn foresee(&self, plan: Plan) {
        (self.foresee)(self.context, plan);
    }

    pub fn apply(&self, result: &RawFunction) {
        (self.apply)(self.context, result);
    }

    pub fn say(&self, kind: Message, words: impl AsRef<str>) {
        self.say_at(kind, words, NONE);
    }

    /// `block` is a position in the input's layout. Only a remark has a place.
    pub fn say_at(&self, kind: Message, words: impl AsRef<str>, block: u32) {
        (self.say)(self.context, kind, Text::of(words.as_ref()), block);
    }
}
