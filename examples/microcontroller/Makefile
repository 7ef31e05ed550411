BUILD ?= build
PYTHON ?= python
CPU := -mcpu=cortex-m7 -mfloat-abi=hard -mfpu=fpv5-sp-d16

.PHONY: run
run: $(BUILD)/firmware.elf
	arm-none-eabi-size $<
	qemu-system-arm -M mps2-an500 -nographic -monitor none -semihosting -kernel $<

$(BUILD)/firmware.elf: firmware.c memory.ld $(BUILD)/digits.o
	arm-none-eabi-gcc $(CPU) -Os -Wall -nostartfiles -Tmemory.ld -I$(BUILD) firmware.c $(BUILD)/digits.o -lm -o $@

$(BUILD)/digits.o:
	$(PYTHON) prepare.py $(BUILD)
