// cortex-m4: SEL reads the GE flags, so the SADD16 stays.
// needs: --target=thumbv7em-none-eabihf -O2 -S -ffreestanding
// must: sadd16
#include <arm_acle.h>
int f(int bias, int w) { return __sel(__sadd16(bias, __sxtb16(w)), w); }
