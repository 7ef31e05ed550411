/* The board has megabytes. Giving the linker 32 KB of them proves that the firmware needs no more. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 32K
}

ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    /* The stack comes first, so that overflowing it leaves the RAM and faults. */
    .bss (NOLOAD) : { *(.stack) bss_start = .; *(.bss*) bss_end = .; } > RAM
    .data : { *(.data*) } > RAM AT > FLASH
}

ASSERT(SIZEOF(.data) == 0, "nothing copies initialised variables to RAM")
