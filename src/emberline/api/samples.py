"""One sample type of some samples, wherever they are kept, and the questions about them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from emberline.model.errors import InputError
from emberline.model.profile import Profile, SampleType
from emberline.query.export import export
from emberline.query.files import select_profiles
from emberline.query.flame import diff_graph, flame_graph
from emberline.query.selection import Selection
from emberline.query.tally import Top, tally
from emberline.query.views import View
from emberline.tree.flame import FlameGraph


class Samples(ABC):
    """Every answer follows from `profiles`. A subclass overrides those that it has faster."""

    @abstractmethod
    def profiles(self) -> Iterable[Profile]:
        """In each, the default type is the chosen one, and has the same name."""

    def select(self) -> AbstractContextManager[Selection]:
        return nullcontext(select_profiles(self.profiles()))

    def top(self, limit: int | None = None) -> Top:
        return tally(self.profiles(), limit=limit)

    def graph(self, max_nodes: int) -> tuple[SampleType, FlameGraph]:
        with self.select() as selection:
            return selection.type, flame_graph(selection, max_nodes)

    def merged(self) -> Profile:
        """A lone profile as it is. Of several, the chosen type, summed by stack."""
        profiles = iter(self.profiles())
        first, second = next(profiles), next(profiles, None)
        if second is None:
            return first
        return export(select_profiles(one for some in ([first, second], profiles) for one in some))

    def behind(self) -> str | None:
        """If these are the samples of requests: how many of each, in words."""
        return None

    def viewed(self, view: View) -> "Samples":
        return self if view == View() else _Viewed(self, view)


class FileSamples(Samples):
    def __init__(
        self, files: Callable[[], Iterable[tuple[str, Profile]]], type_name: str | None
    ) -> None:
        """`files` gives each one's name and profile. By default the type is the first one's own."""
        self._files, self._type_name = files, type_name

    def profiles(self) -> Iterator[Profile]:
        type_name = self._type_name
        for name, profile in self._files():
            try:
                index = profile.type_index(type_name)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
            type_name = profile.types[index].name
            yield replace(profile, default_type=index)


class _Viewed(Samples):
    def __init__(self, samples: Samples, view: View) -> None:
        self._samples, self._view = samples, view

    def profiles(self) -> Iterator[Profile]:
        return map(self._view.of, self._samples.profiles())

    def behind(self) -> str | None:
        return self._samples.behind()


def both_graph(
    base: Iterable[Profile], new: Iterable[Profile], max_nodes: int
) -> tuple[SampleType, FlameGraph]:
    before, after = select_profiles(base), select_profiles(new)
    return before.type, diff_graph(before, after, max_nodes)
