build/embed: embed.c build/minilm.o
	$(CC) -O2 -Ibuild $^ -lm -pthread -o $@

build/minilm.o:
	python prepare.py build
