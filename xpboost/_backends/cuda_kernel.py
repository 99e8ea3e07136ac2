"""The GPU's scatter-add of rows into bins: the kernel's source, and how its work is divided.

A feature's totals are (channels, bins) *cells*. A thread block takes a window of one feature's
cells that fits its shared memory, and a slice of the rows. It sums there and writes out once.
"""

from dataclasses import dataclass

import numpy as np

from .portable import HostArray

SOURCE = r"""
extern "C" __global__ void tally(
    unsigned long long* totals, long long n_bins,
    const short* codes, const short* channels, long long n_rows, long long per_row,
    const long long* rows, long long listed, const double* amounts, long long count,
    const long long* windows)
{
    extern __shared__ unsigned int sums[];  // each cell's low word, then each one's high word
    const long long* window = windows + 5LL * blockIdx.x;
    const short* feature_codes = codes + window[0] * n_rows;
    const long long first_bin = window[1];
    const int bins = window[2], first_cell = window[3], cells = window[4];

    for (int cell = threadIdx.x; cell < 2 * cells; cell += blockDim.x) sums[cell] = 0;
    __syncthreads();

    const long long stride = (long long)gridDim.y * blockDim.x;
    for (long long i = (long long)blockIdx.y * blockDim.x + threadIdx.x; i < count; i += stride) {
        const long long row = listed ? rows[i] : i;
        const int offset = feature_codes[row] - first_cell;
        for (long long j = 0; j < per_row; ++j) {
            const int cell = channels[row * per_row + j] * bins + offset;
            if (cell < 0 || cell >= cells) continue;
            const unsigned long long amount = (long long)amounts[i * per_row + j];
            if (!amount) continue;
            // Shared memory has fast atomics for 32 bits only, so the carry is added by hand.
            const unsigned int low = amount;
            const unsigned int carry = atomicAdd(&sums[cell], low) + low < low;
            atomicAdd(&sums[cells + cell], (unsigned int)(amount >> 32) + carry);
        }
    }
    __syncthreads();

    for (int cell = threadIdx.x; cell < cells; cell += blockDim.x) {
        const unsigned long long sum = (unsigned long long)sums[cells + cell] << 32 | sums[cell];
        const int own = first_cell + cell;
        if (sum) atomicAdd(&totals[own / bins * n_bins + first_bin + own % bins], sum);
    }
}
"""
_CELL_BYTES = 8


@dataclass(frozen=True)
class Limits:
    """What a device allows."""

    shared_bytes: int  # per thread block
    threads: int  # per thread block
    multiprocessors: int
    grid_rows: int  # the most blocks along y


def windows(first: HostArray, n_channels: int, limits: Limits) -> HostArray:
    """(windows, 5): the feature, its first bin, its bins, the first cell, and the cells."""
    bins, room = np.diff(first), limits.shared_bytes // _CELL_BYTES
    counts = -(-bins * n_channels // room)
    feature = np.repeat(np.arange(len(bins)), counts)
    first_cell = (np.arange(len(feature)) - (np.cumsum(counts) - counts)[feature]) * room
    cells = np.minimum(bins[feature] * n_channels - first_cell, room)
    return np.stack([feature, first[feature], bins[feature], first_cell, cells], 1).astype(np.int64)


def launch_shape(
    n_windows: int, most_cells: int, count: int, limits: Limits
) -> tuple[tuple[int, int], tuple[int], int]:
    """The grid, the block and the bytes of shared memory for `count` rows."""
    # Enough slices to fill the device twice, but each with more rows than cells to write out.
    filling = -(-2 * limits.multiprocessors // n_windows)
    slices = max(1, min(filling, count // max(most_cells, limits.threads), limits.grid_rows))
    return (n_windows, slices), (limits.threads,), most_cells * _CELL_BYTES
