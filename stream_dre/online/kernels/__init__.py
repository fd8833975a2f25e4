"""The incremental ratio core.

`ulsif` and `kliep` are the solvers, and know nothing of where their sums come from. `table` feeds
them from weighted rows, and `sliding` from the two buffers of `windows`, on a Gaussian `basis` that
`renewal` keeps up to date.
"""
