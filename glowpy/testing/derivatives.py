"""Gradients by finite differences, as oracles for the instructions that compute them."""

import numpy as np


def gradients(function, weights, *arguments, step):
    """The gradient of `sum(weights * function(*arguments))` with respect to each argument.

    A step of 1 is exact where the function is linear in each argument. An imaginary step suits an
    analytic function: nothing cancels, so it can be tiny.
    """

    def gradient(number):
        argument = arguments[number]
        slopes = np.zeros(argument.shape)
        for index in np.ndindex(argument.shape):
            nudge = np.zeros(argument.shape, type(step))
            nudge[index] = step
            ahead, behind = (
                function(*arguments[:number], argument + n, *arguments[number + 1 :])
                for n in (nudge, -nudge)
            )
            slopes[index] = np.real(np.sum(weights * (ahead - behind)) / (2 * step))
        return slopes

    return tuple(gradient(number) for number in range(len(arguments)))
