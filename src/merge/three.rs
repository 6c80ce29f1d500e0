//! The two sides of a merge, and their ancestor.

use std::ops::{Index, IndexMut};

use crate::parallel;
use crate::text::words::one_sided;

/// Where the sides tie, the earlier one's lines come first and the later one's value shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Earlier,
    Later,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Earlier, Self::Later];

    pub fn other(self) -> Self {
        match self {
            Self::Earlier => Self::Later,
            Self::Later => Self::Earlier,
        }
    }
}

/// One thing for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sides<T> {
    pub earlier: T,
    pub later: T,
}

impl<T> Sides<T> {
    pub fn new(mut of: impl FnMut(Side) -> T) -> Self {
        Self { earlier: of(Side::Earlier), later: of(Side::Later) }
    }

    pub fn with_base(self, base: T) -> Three<T> {
        Three { base, earlier: self.earlier, later: self.later }
    }
}

/// One thing for each side, and for their ancestor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Three<T> {
    pub base: T,
    pub earlier: T,
    pub later: T,
}

impl<T> Three<T> {
    pub fn new(base: T, earlier: T, later: T) -> Self {
        Self { base, earlier, later }
    }

    pub fn map<U>(self, mut map: impl FnMut(T) -> U) -> Three<U> {
        Three { base: map(self.base), earlier: map(self.earlier), later: map(self.later) }
    }

    pub fn zip<U>(self, other: Three<U>) -> Three<(T, U)> {
        Three::new((self.base, other.base), (self.earlier, other.earlier), (self.later, other.later))
    }

    pub fn as_ref(&self) -> Three<&T> {
        Three::new(&self.base, &self.earlier, &self.later)
    }

    pub fn as_mut(&mut self) -> Three<&mut T> {
        Three::new(&mut self.base, &mut self.earlier, &mut self.later)
    }

    /// The ancestor's, the earlier side's and the later side's.
    pub fn into_array(self) -> [T; 3] {
        [self.base, self.earlier, self.later]
    }

    /// The merge, if at most one side changed the thing or both changed it alike.
    pub fn one_sided(self) -> Option<T>
    where
        T: PartialEq,
    {
        one_sided(self.base, self.earlier, self.later)
    }
}

/// From this size on, the texts of a merge are read on a core each.
const WORTH_THREADS_BYTES: usize = 64 << 10;

/// `map` of each item, on every core if the texts that are being merged are `bytes` long and that is worth it.
pub fn spread<T: Sync, U: Send, const N: usize>(items: [T; N], bytes: usize, map: impl Fn(&T) -> U + Sync) -> [U; N] {
    let mut results = parallel::map(&items, if bytes < WORTH_THREADS_BYTES { usize::MAX } else { 0 }, map).into_iter();
    std::array::from_fn(|_| results.next().expect("there is one for each item"))
}

impl<T> Three<Option<T>> {
    pub fn transpose(self) -> Option<Three<T>> {
        Some(Three::new(self.base?, self.earlier?, self.later?))
    }
}

impl Three<String> {
    pub fn as_strs(&self) -> Three<&str> {
        self.as_ref().map(String::as_str)
    }
}

macro_rules! index_by_side {
    ($holder:ident) => {
        impl<T> Index<Side> for $holder<T> {
            type Output = T;

            fn index(&self, side: Side) -> &T {
                match side {
                    Side::Earlier => &self.earlier,
                    Side::Later => &self.later,
                }
            }
        }

        impl<T> IndexMut<Side> for $holder<T> {
            fn index_mut(&mut self, side: Side) -> &mut T {
                match side {
                    Side::Earlier => &mut self.earlier,
                    Side::Later => &mut self.later,
                }
            }
        }
    };
}

index_by_side!(Sides);
index_by_side!(Three);
