"""Programs: the steps above the flat functions, and how they run.

Within a stage every shape follows from the shapes of its inputs. Where a shape or a branch depends
on data, one stage ends, and the next is bound or specialised once the data is there. The simplest
model is a program of one stage.
"""
