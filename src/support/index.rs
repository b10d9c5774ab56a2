//! Index newtypes, and vectors that only take their own index.

use std::marker::PhantomData;
use std::sync::OnceLock;

pub(crate) trait Idx: Copy {
    fn new(index: usize) -> Self;
    fn get(self) -> usize;
}

macro_rules! index_type {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(u32);

        impl $crate::support::index::Idx for $name {
            fn new(index: usize) -> Self {
                Self(index as u32)
            }
            fn get(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use index_type;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct IndexVec<I, T>(Vec<T>, PhantomData<fn(I)>);

impl<I: Idx, T> IndexVec<I, T> {
    pub fn filled(value: T, len: usize) -> Self
    where
        T: Clone,
    {
        Self(vec![value; len], PhantomData)
    }

    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity), PhantomData)
    }

    pub fn push(&mut self, value: T) -> I {
        self.0.push(value);
        I::new(self.0.len() - 1)
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + Clone + use<I, T> {
        (0..self.0.len()).map(I::new)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> {
        self.0.iter().enumerate().map(|(index, value)| (I::new(index), value))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> std::slice::IterMut<'_, T> {
        self.0.iter_mut()
    }
}

impl<I, T> Default for IndexVec<I, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<I, T> FromIterator<T> for IndexVec<I, T> {
    fn from_iter<Values: IntoIterator<Item = T>>(values: Values) -> Self {
        Self(values.into_iter().collect(), PhantomData)
    }
}

impl<I: Idx, T> std::ops::Index<I> for IndexVec<I, T> {
    type Output = T;
    fn index(&self, index: I) -> &T {
        &self.0[index.get()]
    }
}

impl<I: Idx, T> std::ops::IndexMut<I> for IndexVec<I, T> {
    fn index_mut(&mut self, index: I) -> &mut T {
        &mut self.0[index.get()]
    }
}

/// How many entries of a [`LazyVec`] get their room together.
const CHUNK: usize = 32;

type Chunk<T> = [OnceLock<Box<T>>; CHUNK];

/// Entries that are made when first asked for. Most never are, and take next to no memory.
pub(crate) struct LazyVec<I, T>(Vec<OnceLock<Box<Chunk<T>>>>, PhantomData<fn(I)>);

impl<I: Idx, T> LazyVec<I, T> {
    pub fn new(len: usize) -> Self {
        Self((0..len.div_ceil(CHUNK)).map(|_| OnceLock::new()).collect(), PhantomData)
    }

    pub fn get_or_init(&self, index: I, make: impl FnOnce() -> T) -> &T {
        let chunk = self.0[index.get() / CHUNK].get_or_init(Box::default);
        chunk[index.get() % CHUNK].get_or_init(|| Box::new(make()))
    }
}

impl Idx for usize {
    fn new(index: usize) -> Self {
        index
    }

    fn get(self) -> usize {
        self
    }
}
