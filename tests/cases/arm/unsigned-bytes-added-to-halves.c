// cortex-m33: UXTAB16 extends and adds.
// needs: --target=thumbv8m.main-none-eabihf -O2 -S -ffreestanding
// must: uxtab16
// never: uadd16
#include <arm_acle.h>
unsigned f(unsigned bias, unsigned w) { return __uadd16(__uxtb16(w), bias); }
