// A toolchain for the host alone has no `core` for Cortex-M, so this declares the little of it that one loop needs.
#![feature(no_core, lang_items, intrinsics, rustc_attrs)]
#![no_core]
#![allow(internal_features)]

#[lang = "pointee_sized"]
trait PointeeSized {}
#[lang = "meta_sized"]
trait MetaSized: PointeeSized {}
#[lang = "sized"]
trait Sized: MetaSized {}
#[lang = "copy"]
trait Copy {}
impl Copy for f32 {}
impl Copy for usize {}
impl<T> Copy for *mut T {}
#[lang = "drop_in_place"]
unsafe fn drop_in_place<T>(_: *mut T) {}

#[rustc_intrinsic]
unsafe fn offset<Pointer, Delta>(pointer: Pointer, by: Delta) -> Pointer;
#[rustc_intrinsic]
unsafe fn unchecked_sub<T: Copy>(a: T, b: T) -> T;
#[rustc_intrinsic]
unsafe fn fmul_fast<T: Copy>(a: T, b: T) -> T;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cube(mut at: *mut f32, mut count: usize) {
    loop {
        if let 0 = count {
            return;
        }
        unsafe {
            *at = fmul_fast(*at, fmul_fast(*at, *at));
            at = offset(at, 1_usize);
            count = unchecked_sub(count, 1);
        }
    }
}
