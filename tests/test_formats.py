import csv
import io
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from pipeline_lib.reporting.claims import Claim
from pipeline_lib.reporting.declared import DeclaredTable
from pipeline_lib.reporting.formats import render_table, table_html
from pipeline_lib.reporting.tables import Table, over_repeats

NAME = "=a<b>&amp;_c_ 5% $x^2$ |[d](e) #{}"


@pytest.fixture
def texts():
    cells = [((NAME, NAME), {"value": -0.25, "low": -0.3, "high": 0.1})]
    keys = ["row", "column"]
    declared = DeclaredTable(title=NAME, caption=NAME, keys=keys, cells=cells, percent=True)
    table, claim = Table.filled("id", declared, dict), Claim(NAME, "holds", NAME, table="id")
    return render_table(table, NAME) | {"html": table_html(table, [NAME], [claim])}


def visible(html):
    parser, pieces = HTMLParser(), []
    parser.handle_data = pieces.append
    parser.feed(html)
    return "".join(pieces)


def test_names_stay_text(texts):
    assert visible(texts["html"]).count(NAME) == 7
    assert visible(MarkdownIt().enable("table").render(texts["md"])).count(NAME) == 5
    assert list(csv.reader(io.StringIO(texts["csv"])))[1] == [f"'{NAME}"] * 2 + [
        "-0.25",
        "-0.3",
        "0.1",
        "",
    ]
    assert "-25.0 [-30.0, 10.0]" in texts["md"]


def test_names_stay_text_in_latex(texts, latex, tmp_path):
    assert r"=a\textless{}b\textgreater{}\&amp;\_c\_ 5\% \$x" in texts["tex"]
    (tmp_path / "table.tex").write_text(texts["tex"])
    assert "Output written" in latex([tmp_path / "table.tex"])


def test_the_interval_over_repeats_is_students():
    values = [0.5, 0.62, 0.55, 0.58]
    summary = over_repeats(values)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (summary["low"], summary["high"]) == pytest.approx(tuple(expected))
    assert np.isnan(over_repeats([0.5])["low"])
