PYTHON ?= python

build/embed: embed.c build/minilm.o
	$(CC) -O2 -Ibuild $^ -lm -pthread -o $@

build/minilm.o:
	$(PYTHON) prepare.py build
