"""`import --licences`."""

import pytest

from analysis.errors import UserError
from app.services.licences import LicenceTable
from tests.app.library.conftest import CORRECTED, OTHER_TUNE, on_sqlite
from tests.support.tunes import MENUET


@pytest.mark.parametrize(
    "text",
    [
        "piece\tlicence\nBourrée\tCC BY, 4.0\n",
        "\ufeffPIECE\t License \r\n\r\n bourrée.XML \tCC BY, 4.0\r\n",
        'My scores\n\nLicence,Piece\n"CC BY, 4.0",Bourre\u0301e\n',
        "piece;licence;\nsuite3/Bourrée;CC BY, 4.0;\nBourrée;other;\n",
    ],
)
def test_table_delimiters_headers_and_unicode_forms_are_accepted(tmp_path, text):
    (tmp_path / "table").write_text(text, newline="")
    assert LicenceTable(tmp_path / "table").find_licence("/a/suite3/Bourrée.xml") == "CC BY, 4.0"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name\tterms\n", "needs the columns"),
        (b"piece\tlicence\na\tCC0\na\tMIT\n", "line 3 gives a a second licence"),
        (b"piece,licence\na,CC BY, 4.0\n", "line 2 has more cells"),
        (b'piece\tlicence\na\t"CC0\nb\tMIT\n', "unexpected end"),
        ("piece\tlicence\né\tCC0".encode("cp1252"), "not UTF-8"),
    ],
)
def test_an_invalid_table_is_rejected(tmp_path, content, cause):
    (tmp_path / "table").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        LicenceTable(tmp_path / "table")


@on_sqlite
def test_stored_pieces_get_licences_and_unmatched_rows_are_reported(library):
    library.add("Air.musicxml", OTHER_TUNE)
    library.add("Gigue.musicxml")
    table = library.directory / "licences.tsv"
    table.write_text("piece\tlicence\nAir\tMIT\nGigue\tCC0\nGiuge\tCC0\n")
    assert "match no piece: Giuge" in library.add("Gigue.musicxml", MENUET, "--licences", table)
    library.add("Gigue.musicxml", CORRECTED)
    assert library.run_query("SELECT licence FROM pieces ORDER BY name") == [("MIT",), ("CC0",)]

    table.write_text("piece\tlicence\nGiuge\tCC0\n")
    error = library.read_error(
        "import", library.save("New.xml"), "--corpus=mine", "--licences", table
    )
    assert "no row names" in error
    assert library.names() == ["Air", "Gigue"]
