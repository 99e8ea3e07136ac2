"""A fit to data that this process holds."""

import numpy as np

from .._backends import Backend, CpuBackend
from .._boosting.assembly import Task
from .._boosting.training import fit_model
from .._categories import recode
from .._inputs.dataset import Dataset
from .._inputs.encoding import encode_for_fit
from .._inputs.request import Request, read_datasets
from .._inputs.sources import Source, read_source
from .._model.algorithms import ALGORITHMS
from .._model.model import Model
from .._model.tables import SparseTable


def fit_here(request: Request, backend: Backend) -> Model:
    """The fitted model. Whether or not there is one, the fit's memory is given back."""
    try:
        return _fit(request, backend)
    except MemoryError as error:
        message = str(error)
    finally:
        backend.release()
    raise MemoryError(message)  # outside the handler, so that no traceback keeps the arrays alive


def _fit(request: Request, backend: Backend) -> Model:
    source = read_source(request.training.features, backend)
    other = read_source(request.validation.features, backend) if request.validation else None
    n_other_rows = other.shape[0] if other else 0
    training, validation = read_datasets(request, backend, source.shape[0], n_other_rows)
    earlier = request.earlier
    try:
        schema, table, held = encode_for_fit(
            source,
            other,
            training,
            validation,
            request.categorical,
            earlier.schema if earlier else None,
            request.owner,
            request.settings.as_scikit_learn,
        )
        task = Task(request.settings, schema, training, validation, earlier)
        seen = recode(task, table, held, range(source.shape[1]))
        del table, held  # they may have been copied
        model = seen.recoding.restored(fit_model(seen.task, seen.table, seen.validation))
    except MemoryError as error:
        needed = _bytes_needed(request, source, training) / 2**20
        raise MemoryError(
            f"Out of memory: this fit needs about {needed:,.0f} MiB besides X. {error}"
        ) from None
    if not isinstance(backend, CpuBackend):
        # Each small table was cut from a large block of the pool, and would keep all of it.
        model.ensemble.prepared.clear()
    return model


def _bytes_needed(request: Request, source: Source, data: Dataset) -> float:
    """A rough figure: the index, a few arrays the size of the weights, and room to work."""
    n_rows, n_features = source.shape
    n_classes = 2 if data.classes is None else len(data.classes)
    one_each = n_classes == 2 or ALGORITHMS[request.settings.algorithm].one_class_a_leaf
    per_row = 1 if one_each else n_classes
    index = 8.0 * n_rows * n_features
    if isinstance(source.numbers, SparseTable):
        # A feature that has entries has at least three blocks, each with a total in every channel.
        matrix, n_channels = source.numbers.matrix, n_classes if one_each else 2 * n_classes
        filled = int(np.count_nonzero(np.diff(matrix.indptr)))
        index = 80.0 * matrix.nnz + (32.0 * n_channels + 400) * filled
    return index + 64.0 * n_rows * per_row + 8.0 * source.backend.chunk_cells
