/* Reads handwritten digits on a bare Cortex-M7, with no operating system and no heap.
 *
 *   make
 *
 * builds it and runs it in qemu. The weights stay in flash.
 */
#include <string.h>

#include "digits.h"

enum { OWN_STACK_BYTES = 512, UNUSED = 0xA5 };

static const struct {
    int label;
    float pixels[64];
} samples[] = {
#include "samples.inc"
};

static digits_context context;
static _Alignas(DIGITS_ALIGNMENT) unsigned char workspace[DIGITS_WORKSPACE_BYTES];
__attribute__((section(".stack"), aligned(8))) static unsigned char
    stack[(DIGITS_STACK_BYTES + OWN_STACK_BYTES + 7) / 8 * 8];

/* Semihosting: a debugger, or qemu, does these for the board. */
enum { WRITE_TEXT = 0x04, EXIT = 0x18, SUCCESS = 0x20026, FAILURE = 0x20023 };

static void ask_host(int request, uintptr_t argument) {
    register int r0 __asm__("r0") = request;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void print(const char *text) { ask_host(WRITE_TEXT, (uintptr_t)text); }

static void print_number(size_t number, const char *after) {
    char text[12] = {0}, *first = text + sizeof text - 1;
    do *--first = (char)('0' + number % 10); while (number /= 10);
    print(first);
    print(after);
}

static void fail(void) { ask_host(EXIT, FAILURE); }

static void check(digits_status status) {
    if (status == DIGITS_OK) return;
    print(digits_status_text(status));
    fail();
}

static int read_digit(const float *pixels) {
    digits_tensor image = {.data = (void *)pixels, .rank = 4, .shape = {1, 1, 8, 8}}, logits = {0};
    check(digits_run(&context, &image, &logits, workspace, sizeof workspace, NULL));
    const float *scores = logits.data;
    int best = 0;
    for (int digit = 1; digit < 10; digit++)
        if (scores[digit] > scores[best]) best = digit;
    return best;
}

__attribute__((noinline)) static void read_all(void) {
    size_t count = sizeof samples / sizeof *samples, right = 0, untouched = 0;
    memset(stack, UNUSED, sizeof stack - OWN_STACK_BYTES);
    check(digits_open(&context, digits_weights, DIGITS_WEIGHTS_BYTES));
    for (size_t i = 0; i < count; i++) right += read_digit(samples[i].pixels) == samples[i].label;
    while (stack[untouched] == UNUSED) untouched++;

    print_number(right, " of ");
    print_number(count, " digits were read right.\n");
    print_number(sizeof context, " bytes of context, ");
    print_number(sizeof workspace, " of workspace, and ");
    print_number(sizeof stack - untouched, " used of the stack's ");
    print_number(sizeof stack, ".\n");
}

void reset(void) {
    extern char bss_start[], bss_end[];
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* Turns the floating-point unit on. */
    __asm__ volatile("dsb\n isb");
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    read_all();
    ask_host(EXIT, SUCCESS);
}

/* The first stack pointer, and what to do on a reset, an NMI and a fault. */
__attribute__((section(".vectors"), used)) static const struct {
    void *stack_top;
    void (*handlers[3])(void);
} vectors = {stack + sizeof stack, {reset, fail, fail}};
