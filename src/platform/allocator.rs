//! Keeps large aligned blocks away from glibc's `memalign`, which before 2.38 does not reuse them well.
//!
//! Compressing a change takes one such block. Taking in 11,400 notes grew the heap by 300 MB that way.

use std::alloc::{GlobalAlloc, Layout, System};

/// What `malloc` aligns to by itself.
const NATURAL: usize = align_of::<libc::max_align_t>();

#[global_allocator]
static ALLOCATOR: Padding = Padding;

/// Takes an ordinary block with room to spare, and keeps its address just below the aligned part.
struct Padding;

// SAFETY: an ordinary block is aligned to `NATURAL`, so the aligned part starts from `NATURAL` to `align` bytes into it. That
// leaves room for a pointer below it and for `size` bytes above. Every other layout goes to `System` unchanged.
unsafe impl GlobalAlloc for Padding {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if layout.align() <= NATURAL {
                return System.alloc(layout);
            }
            let block = libc::malloc(layout.size() + layout.align()).cast::<u8>();
            if block.is_null() {
                return block;
            }
            let aligned = block.add(layout.align() - block.addr() % layout.align());
            aligned.cast::<*mut u8>().sub(1).write(block);
            aligned
        }
    }

    unsafe fn dealloc(&self, at: *mut u8, layout: Layout) {
        unsafe {
            match layout.align() <= NATURAL {
                true => System.dealloc(at, layout),
                false => libc::free(at.cast::<*mut libc::c_void>().sub(1).read()),
            }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { if layout.align() <= NATURAL { System.alloc_zeroed(layout) } else { Aligned.alloc_zeroed(layout) } }
    }

    unsafe fn realloc(&self, at: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            if layout.align() <= NATURAL { System.realloc(at, layout, size) } else { Aligned.realloc(at, layout, size) }
        }
    }
}

/// [`Padding`] with the trait's own ways of zeroing and resizing.
struct Aligned;

// SAFETY: it only passes calls on.
unsafe impl GlobalAlloc for Aligned {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { Padding.alloc(layout) }
    }

    unsafe fn dealloc(&self, at: *mut u8, layout: Layout) {
        unsafe { Padding.dealloc(at, layout) }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_growing_block_keeps_its_alignment_and_content() {
        #[repr(align(64))]
        struct Line(u32);
        let mut lines = Vec::new();
        for number in 0..10_000 {
            lines.push(Line(number));
            assert_eq!(lines.as_ptr().addr() % 64, 0);
        }
        assert!(lines.iter().map(|line| line.0).eq(0..10_000));
    }
}
