/* Starts newlib's semihosted programs on qemu's MPS2 boards. */
#include <stdint.h>

extern void _start(void);
extern void _exit(int);

static void reset(void) {
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* Turns the floating-point unit on. */
    _start();
}

static void fault(void) { _exit(99); }

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20400000, reset, fault, fault};
