//! What crosses between C++ and Rust. `shim/interface.h` has the same structures.
//!
//! A function is flat arrays. Each block owns the next so many edges, live-ins and instructions, and
//! each instruction the next so many operands. Names are indices into `words`.

use std::borrow::Cow;
use std::ffi::c_void;
use std::marker::PhantomData;

pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slice<'a, T> {
    data: *const T,
    size: usize,
    owner: PhantomData<&'a [T]>,
}

pub type Text<'a> = Slice<'a, u8>;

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
    pub fn text(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.get())
    }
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
    /// LLVM's own pass should run.
    Unsupported,
    /// Done, and worth a call of `eqmir_recompute` later.
    Crowded,
}

#[repr(C)]
pub struct RawOperand {
    pub kind: Kind,
    pub flags: u16,
    pub subreg: u32,
    pub value: i64,
}

#[repr(C)]
pub struct RawInstr {
    pub opcode: u32,
    pub flags: u32,
    pub operands: u32,
    pub origin: u32,
    pub link: Link,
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
}

#[repr(C)]
pub struct RawOptions<'a> {
    pub rules: Slice<'a, Text<'a>>,
    pub disabled: Slice<'a, Text<'a>>,
    /// For this function, and empty for the default.
    pub strategy: Text<'a>,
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
}

impl Host {
    pub fn apply(&self, result: &RawFunction) {
        (self.apply)(self.context, result);
    }

    pub fn say(&self, kind: Message, words: impl AsRef<str>) {
        self.say_at(kind, words, NONE);
    }

    /// `block` is a position in the input's layout. Only a remark has a place.
    pub fn say_at(&self, kind: Message, words: impl AsRef<str>, block: u32) {
        (self.say)(self.context, kind, Text::new(words.as_ref().as_bytes()), block);
    }
}
