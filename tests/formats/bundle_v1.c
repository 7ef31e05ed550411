/* A program against version 1 of a bundle's interface, for y = 2 * x with x of any length. */
#include <stdio.h>

#include "net.h"

static net_context context;
static net_pool pool;
static _Alignas(NET_ALIGNMENT) char workspace[4096];

static void in_turn(void *user_data, int count, void (*task)(void *, int), void *argument) {
    (void)user_data;
    for (int i = 0; i < count; i++) task(argument, i);
}

int main(void) {
    float x[3] = {1, 2, 3}, y[3];
    net_tensor inputs[NET_INPUTS] = {[NET_INPUT_X] = {.data = x, .rank = 1, .shape = {3}}};
    net_tensor outputs[NET_OUTPUTS] = {[NET_OUTPUT_Y] = {.data = y, .capacity = sizeof y}};
    net_parallel_for parallel_for = in_turn;
    const net_port *port = &net_inputs[NET_INPUT_X];
    size_t bytes;
    net_status status = net_open(&context, net_weights, NET_WEIGHTS_BYTES);
    status |= net_start_pool(&pool, 2) | net_use_threads(&context, 2, parallel_for, NULL);
    status |= net_use_pool(&context, &pool) | net_reset(&context, NULL, 7);
    status |= net_measure(&context, inputs, outputs, &bytes);
    status |= net_run(&context, inputs, outputs, workspace, bytes, NULL);
    net_stop_pool(&pool);
    printf("%s %d %d %d: %g %g %g%s", port->name, port->rank, (int)port->shape[0],
           port->element_bytes, y[0], y[1], y[2], net_explain(&context));
    return status != NET_OK || !*net_status_text(NET_BAD_SHAPE) || port->type != NET_TYPE_FLOAT32 ||
           outputs[0].bytes != sizeof y || NET_STATE_BYTES || NET_DEPENDS_ON_DATA ||
           !NET_STACK_BYTES || NET_MAX_RANK < 8 || NET_MAX_THREADS < 2 || net_outputs[0].rank != 1;
}
