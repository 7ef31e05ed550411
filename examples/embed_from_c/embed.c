/* Tells how near sentences are in meaning to a query, with all-MiniLM-L6-v2.
 *
 *   make && build/embed build "a query" "a sentence" "another"
 *
 * The tokenizer is WordPiece for ASCII text. It neither folds accents nor splits Chinese.
 */
#define _DEFAULT_SOURCE

#include <ctype.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "minilm.h"

enum { WIDTH = 384, MOST_TOKENS = 256, VOCABULARY = 30522, UNKNOWN = 100, FIRST = 101, LAST = 102 };

static char *pieces[VOCABULARY];
static minilm_context context;

static void fail(const char *where, const char *problem) {
    fprintf(stderr, "%s: %s\n", where, problem);
    exit(1);
}

static void check(minilm_status status) {
    if (status != MINILM_OK) fail(minilm_status_text(status), minilm_explain(&context));
}

/* A private mapping, so the vocabulary's lines can be ended in place. */
static char *map_file(const char *folder, const char *name, size_t *bytes) {
    char path[4096];
    struct stat about;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int file = open(path, O_RDONLY);
    if (file < 0 || fstat(file, &about) != 0) fail(path, "cannot open it");
    *bytes = (size_t)about.st_size;
    char *data = mmap(NULL, *bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED) fail(path, "cannot map it");
    close(file);
    return data;
}

static void read_vocabulary(const char *folder) {
    size_t bytes;
    char *line = map_file(folder, "vocab.txt", &bytes), *end = line + bytes;
    for (int id = 0; id < VOCABULARY; id++) {
        char *newline = memchr(line, '\n', (size_t)(end - line));
        if (!newline) fail("vocab.txt", "it is too short");
        *newline = 0;
        pieces[id] = line;
        line = newline + 1;
    }
}

/* The longest piece that the text starts with, or -1. Those within a word are written "##...". */
static int longest_piece(const char *text, size_t most, int is_inside, size_t *length) {
    int best = -1;
    *length = 0;
    for (int id = UNKNOWN; id < VOCABULARY; id++) {
        if ((strncmp(pieces[id], "##", 2) == 0) != is_inside) continue;
        const char *piece = pieces[id] + 2 * is_inside;
        size_t size = strlen(piece);
        if (size > *length && size <= most && strncasecmp(piece, text, size) == 0) {
            best = id;
            *length = size;
        }
    }
    return best;
}

static int is_in_word(char c) { return c && !isspace((unsigned char)c) && !ispunct((unsigned char)c); }

static int tokenize(const char *text, int64_t *ids) {
    int count = 0;
    ids[count++] = FIRST;
    while (*(text += strspn(text, " \t\r\n"))) {
        size_t size = 1, length;
        while (is_in_word(*text) && is_in_word(text[size])) size++;
        int start = count;
        for (size_t done = 0; done < size && count < MOST_TOKENS - 1; done += length) {
            if ((ids[count++] = longest_piece(text + done, size - done, done > 0, &length)) < 0) {
                ids[start] = UNKNOWN;
                count = start + 1;
                break;
            }
        }
        text += size;
    }
    ids[count++] = LAST;
    return count;
}

/* A unit vector along the mean of the tokens' vectors. */
static void embed(const char *text, float *vector) {
    static int64_t ids[MOST_TOKENS], mask[MOST_TOKENS], types[MOST_TOKENS];
    int count = tokenize(text, ids);
    for (int token = 0; token < count; token++) mask[token] = 1;
    minilm_tensor inputs[MINILM_INPUTS] = {
        [MINILM_INPUT_INPUT_IDS] = {.data = ids, .rank = 2, .shape = {1, count}},
        [MINILM_INPUT_ATTENTION_MASK] = {.data = mask, .rank = 2, .shape = {1, count}},
        [MINILM_INPUT_TOKEN_TYPE_IDS] = {.data = types, .rank = 2, .shape = {1, count}},
    };
    minilm_tensor hidden = {0};
    size_t bytes;
    check(minilm_measure(&context, inputs, &hidden, &bytes));
    void *workspace = aligned_alloc(MINILM_ALIGNMENT, bytes);
    check(minilm_run(&context, inputs, &hidden, workspace, bytes, NULL));

    const float *tokens = hidden.data;
    float squares = 0;
    for (int i = 0; i < WIDTH; i++) {
        vector[i] = 0;
        for (int token = 0; token < count; token++) vector[i] += tokens[token * WIDTH + i];
        squares += vector[i] * vector[i];
    }
    for (int i = 0; i < WIDTH; i++) vector[i] /= sqrtf(squares);
    free(workspace);
}

int main(int argc, char **argv) {
    if (argc < 4) fail("usage", "embed FOLDER QUERY SENTENCE...");
    size_t bytes;
    const char *weights = map_file(argv[1], "minilm.weights", &bytes);
    check(minilm_open(&context, weights, bytes));
    read_vocabulary(argv[1]);

    float query[WIDTH], sentence[WIDTH];
    embed(argv[2], query);
    for (int number = 3; number < argc; number++) {
        float similarity = 0;
        embed(argv[number], sentence);
        for (int i = 0; i < WIDTH; i++) similarity += query[i] * sentence[i];
        printf("%5.2f  %s\n", similarity, argv[number]);
    }
    return 0;
}
