//! What is known about the bytes that an access touches.

/// The one allocation that an access stays within, in every iteration of its loop. Within a
/// function, equal numbers mean the same allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Object {
    /// What a `noalias` argument points to, or a variable on the stack.
    Private(u32),
    /// A global variable.
    Global(u32),
    /// What any other argument points to.
    Argument(u32),
}

/// What is known about a load or a store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Memory {
    /// It is volatile or atomic, or might be, and keeps its order with all other accesses.
    #[default]
    Ordered,
    /// It may touch any bytes.
    Anywhere,
    /// It stays within one object.
    Within(Object),
    /// It reads bytes that nothing writes.
    Constant,
}

impl Memory {
    pub(super) fn is_ordered(self) -> bool {
        self == Self::Ordered
    }

    pub(super) fn is_apart_from(self, other: Self) -> bool {
        use Object::{Global, Private};
        match (self, other) {
            (Self::Constant, _) | (_, Self::Constant) => true,
            (Self::Within(a), Self::Within(b)) => {
                a != b
                    && matches!((a, b), (Private(_), _) | (_, Private(_)) | (Global(_), Global(_)))
            }
            _ => false,
        }
    }
}
