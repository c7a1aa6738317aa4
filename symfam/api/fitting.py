"""What families and models do with data: `fit`, and the reports that take data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from symfam.errors import InputError
from symfam.identifiers import Names
from symfam.reportable import Folder, Reportable

if TYPE_CHECKING:
    from symfam.constructions.model import Modelled

_OF_THE_PAGE = ("extra", "figures", "sections", "label_prefix")


class Fittable(Reportable):
    """A report takes `data`, with any keywords of `fit`, and `rivals` as `symfam.compare` takes candidates."""

    @property
    def _modelled(self) -> Modelled:
        raise NotImplementedError

    @cached_property
    def _names(self) -> Names:
        from symfam.adapters.chunks import names_of

        return names_of(self._modelled.split.density)

    def _fit_rows(self, x: tuple[Any, ...], weights: Any, options: dict[str, Any]) -> Any:
        """The fit, if no summary can stand for the observations or a `method` needs them, and otherwise None."""
        import numpy as np

        from symfam.adapters.chunks import Columns
        from symfam.inference.fitting import fit_rows, needs_rows
        from symfam.runtime.fit.components import _for_each, _has_components, _weight_columns

        record = self._modelled
        if (method := options.pop(self._names.own("method"), None)) is not None:
            from symfam.api.estimating import fit_without_A

            return fit_without_A(self, method, x, weights, options)
        data = Columns(record, self._names, x, options | {self._names.own("weights"): weights})
        if not needs_rows(record, data):
            return None
        if x and _has_components(weights, lambda: np.shape(x[0])):
            return _for_each(lambda column: self._fit_rows(x, column, options), _weight_columns(weights))
        return fit_rows(record.numeric(("fit",), data.incomplete), data)

    def _rendered(self, form: str, templates: Folder, extra: Any = (), **options: Any) -> str:
        data, rivals = options.pop("data", None), options.pop("rivals", ())
        if data is None:
            if rivals:
                raise InputError("Rivals are compared on data. Pass those too, as data=...")
            return super()._rendered(form, templates, extra, **options)
        keywords = {key: options.pop(key) for key in [*options] if key not in _OF_THE_PAGE}
        section = self._data_section(
            data if isinstance(data, tuple) else (data,),
            keywords,
            rivals,
            options.get("figures", True) and form != "markdown",
        )
        return super()._rendered(form, templates, (*extra, section), **options)

    def _data_section(
        self, x: tuple[Any, ...], keywords: dict[str, Any], rivals: Iterable[Any] | Mapping[str, Any], figures: bool
    ) -> Any:
        from symfam.api.comparing import named_models, with_data
        from symfam.inference.fit_section import data_section

        record = self._modelled
        models = [(record.split.density.name or "this model", record), *named_models(rivals, keywords, self.timeout)]
        return data_section(with_data(models, x, keywords), figures)
