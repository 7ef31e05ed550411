/* timer WEIGHTS THREADS IN_DIR...
 *
 * For each line on standard input, it runs the bundle on every folder's inputs, and prints the
 * seconds that took. The first time, it writes the outputs to each one's folder "out".
 */
#define main example_main
#include "main.c"
#undef main

#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int argc, char **argv) {
    static net_pool pool;
    int count = argc - 3;
    net_tensor(*calls)[NET_INPUTS + 1] = calloc(count, sizeof inputs);
    start(argv[1]);
    check(net_start_pool(&pool, atoi(argv[2])));
    check(net_use_pool(&context, &pool));
    for (int call = 0; call < count; call++) {
        memset(inputs, 0, sizeof inputs);
        for_each_file(argv[3 + call], NET_INPUTS, read_input);
        memcpy(calls[call], inputs, sizeof inputs);
    }

    void *state_block = NULL, *block = NULL, *workspace = NULL;
    void *state = allocate(&state_block, NET_STATE_BYTES);
    size_t bytes = 0;
    check(net_reset(&context, state, 0));
    for (int is_first = 1; getchar() == '\n'; is_first = 0) {
        double began = now();
        for (int call = 0; call < count; call++) {
            net_status status;
            while ((status = net_run(&context, calls[call], outputs, workspace, bytes, state)) ==
                   NET_SHORT_WORKSPACE) {
                check(net_measure(&context, calls[call], outputs, &bytes));
                workspace = allocate(&block, bytes);
            }
            check(status);
            if (is_first) {
                char folder[4096];
                snprintf(folder, sizeof folder, "%s/out", argv[3 + call]);
                for_each_file(folder, NET_OUTPUTS, write_output);
            }
        }
        printf("%.9f\n", now() - began);
        fflush(stdout);
    }
    return 0;
}
