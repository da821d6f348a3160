"""The shape of the source. `lint-imports` holds the order of the packages."""

from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

SOURCE = Path(__file__).parents[1] / "src"


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("tailgate", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_no_folder_holds_more_than_15_source_files():
    files = Counter(path.parent for path in SOURCE.rglob("*.py"))
    assert [folder for folder, count in files.items() if count > 15] == []
